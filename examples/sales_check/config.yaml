# With no `models` section, the model comes from LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.
agents:
  default:
    description: Checks a day's sales, and raises an alert if they have dropped.
    instructions: You check sales figures. Post an alert only if they are over 20% below their average.
    max_steps: 4

default_policy: deny
tool_policies:
  - tools: [compare_sales, post_alert]
  - tools: [post_alert]
    require_approval: {expires: 1d}
    rate_limit: {rate: 1/day, per: run}
