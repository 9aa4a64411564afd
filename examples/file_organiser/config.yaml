# With no `models` section, the model comes from LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.
agents:
  default:
    description: Sorts the files of one folder into subfolders.
    instructions: You sort files into folders.
    max_steps: 12

default_policy: deny
tool_policies:
  - tools: [list_files, move_file]
  - tools: [move_file]
    rate_limit: {rate: 100/hour, per: run}
