# What this server offers beside tools/. It goes here because the chart mounts its own config.yaml.
# Imports need the full Hermes image as the base: see the Dockerfile. For example:
#   imports:
#     wiki: {mcp: {url: "https://wiki.corp.example/mcp"}}
imports: {}
