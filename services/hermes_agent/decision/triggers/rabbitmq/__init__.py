"""Delivery through RabbitMQ, with the extra `rabbitmq`. Its queues hold only keys, and the store the messages."""
