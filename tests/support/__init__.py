"""What tests share: a scripted model, throw-away projects, real servers and a span collector."""
