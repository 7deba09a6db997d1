"""Profile sources and inputs that several test modules share."""

import json
import sys

from support.paths import MOCK_TOOLS

OPSCTL_COMMAND = [sys.executable, str(MOCK_TOOLS / "opsctl.py")]


MINIMAL_PROFILE = f"command = {json.dumps(OPSCTL_COMMAND)}\nready = '^ops\\[\\d+\\]%$'\n"


# Makes bash ask a question such as "Edit a.txt?", and print the answer.
ASK_COMMAND = "read -p '{} {}? ' a; echo got $a"


JSON_SEND_CONFIG = """
[send]
start = { id = "hello", type = "hello" }
prompt = { id = "prompt", type = "prompt", text = "{prompt}" }
cancel = { type = "stop" }
allow = { to = "{id}", ok = true }
reject = { to = "{id}", ok = false }

[model]
set = { id = "model", type = "model", name = "{value}" }
"""


JSON_RULES = """
json = [
  { match = { type = "text" }, emit = "message", text = "{text}" },
  { match = { type = "chunk" }, emit = "message", id = "{id}", text = "{text}" },
  { match = { type = "busy" }, ready = false },
  { match = { type = "done" }, ready = true },
  { match = { type = "call" }, emit = "tool-call", id = "{id}", title = "{title}", status = "{status}" },
  { match = { type = "update" }, emit = "tool-call", id = "{id}", text = "{text}", status = "{status}" },
  { match = { type = "ask" }, emit = "permission", title = "{title}" },
  { match = { type = "name" }, emit = "question", title = "{title}", options = "options",
    allow = { to = "{id}", answer = "{answer}" } },
]
"""


EDIT_PROFILE = "extends = 'bash'\n[[rule]]\nmatch = '^Edited (?<path>.+)'\nemit = 'edit'\npath = '{path}'"
REVIEW_FLAGS = ["--approvals", "review"]
