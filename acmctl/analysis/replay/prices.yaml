# input: US dollars for a million tokens. write, read: cache prices, as multiples of the input price.
# Dollar prices are from platform.claude.com/docs/en/about-claude/pricing and
# developers.openai.com/api/docs/models/{gpt-5-codex,gpt-5.1}. The longest name that fits a model wins.
date: 2026-12-25
models:
  "*": {write: 1.25, read: 0.1}
  "gpt-*": {write: 1, read: 0.1}
  "gpt-5.6*": {write: 1.25, read: 0.1}
  gpt-5-codex: {input: 1.25, write: 1, read: 0.1}
  gpt-5.1: {input: 1.25, write: 1, read: 0.1}
  claude-fable-5-1: {input: 10, write: 1.25, read: 0.025}
  claude-fable-5: {input: 10, write: 1.25, read: 0.1}
  claude-opus-5: {input: 5, write: 1.25, read: 0.1}
  "claude-opus-4-[5678]": {input: 5, write: 1.25, read: 0.1}
  claude-opus-4-1: {input: 15, write: 1.25, read: 0.1}
  claude-opus-4: {input: 15, write: 1.25, read: 0.1}
  "claude-sonnet-4-[56]": {input: 3, write: 1.25, read: 0.1}
  claude-sonnet-4: {input: 3, write: 1.25, read: 0.1}
  claude-haiku-4-5: {input: 1, write: 1.25, read: 0.1}
