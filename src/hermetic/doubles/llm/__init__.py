"""A scripted language model that speaks OpenAI's and Anthropic's protocols."""
