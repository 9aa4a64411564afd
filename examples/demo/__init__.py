"""`make demo`: one task through the whole of Hermes, with its steps, its effect and its trace."""

TASK = "Check the weather in Shanghai, then set a reminder for 08:00 that tells me what the weather is."
