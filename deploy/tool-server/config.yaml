discovery:
  consul: ${HERMES_CONSUL_URL}
