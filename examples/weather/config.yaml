# With no `models` section, the model comes from LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.
agents:
  default:
    description: Looks up the weather and sets reminders.
    instructions: You help with the weather and with reminders.
    max_steps: 4

# A tool that no rule grants is refused, so a new file in tools/ opens nothing by itself.
default_policy: deny
tool_policies:
  - tools: [get_weather, set_reminder]
  - tools: [set_reminder]
    rate_limit: {rate: 3/minute, per: run}
