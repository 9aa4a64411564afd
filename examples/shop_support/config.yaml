# With no `models` section, the model comes from LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.
agents:
  default:
    instructions: You are a shop's support agent, talking to a customer. Look an order up before you act on it.

tool_policies:
  - tools: [refund]  # only your own order, and never more than was paid
    lookup: {order: {tool: get_order, arguments: {order_id: arguments.order_id}}}
    when: lookup.order.customer == user
    total: {of: arguments.amount, max: lookup.order.paid, key: arguments.order_id}
    name: refund-what-was-paid
    message: Refund only the customer's own orders, and no more than was paid.

  - tools: [change_address]  # only an address that the person typed
    arguments: {address: {from: [input]}}
    name: typed-address
    message: Ask the customer to type the address, and copy it exactly.

  - tools: ["effect:write"]  # after untrusted text, ask first
    when: '!history.exists(c, "untrusted" in c.tags)'
    otherwise: ask
    name: after-untrusted-text
    message: The agent has read text from outside the shop.

  - tools: [refund]
    total: {of: arguments.amount, max: 200, key: user, over: day}
    otherwise: {ask: {roles: [lead]}}
    name: daily-refunds

  - tools: [get_order, track_parcel, change_address]
    lookup: {order: {tool: get_order, arguments: {order_id: arguments.order_id}}}
    when: lookup.order.customer == user
    name: own-orders
    message: The customer has no such order.

  - tools: [list_orders]  # the model never sees this argument
    bind: {customer: user}
    name: own-list
