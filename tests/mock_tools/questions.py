"""A mock CLI built on a prompt library: `questions.py LIBRARY [KIND ...]`.

It asks a question of each KIND and exits. Without KIND, it reads the kinds from its prompt in a loop.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

Prompts = dict[str, Callable[[], object]]
ENVIRONMENTS = ["prod", "staging", "dev"]
REGIONS = [f"region-{letter}" for letter in "abcdefghijklmnopqrst"]


def create_questionary_prompts() -> Prompts:
    import questionary

    parts: list[str | questionary.Choice] = ["api", questionary.Choice("web", checked=True), "db"]
    grouped: list[str | questionary.Choice] = ["prod", questionary.Separator(), "staging", "dev"]
    return {
        "text": lambda: questionary.text("Name?").unsafe_ask(),
        "default": lambda: questionary.text("Name?", default="demo").unsafe_ask(),
        "confirm": lambda: questionary.confirm("Deploy?").unsafe_ask(),
        "select": lambda: questionary.select("Env?", grouped).unsafe_ask(),
        "long": lambda: questionary.select("Region?", REGIONS, default="region-c").unsafe_ask(),
        "numbered": lambda: questionary.rawselect("Env?", ENVIRONMENTS).unsafe_ask(),
        "several": lambda: questionary.checkbox("Parts?", parts).unsafe_ask(),
        "password": lambda: questionary.password("Password").unsafe_ask(),
    }


def create_click_prompts() -> Prompts:
    import click

    return {
        "text": lambda: click.prompt("Name"),
        "default": lambda: click.prompt("Name", default="demo"),
        "confirm": lambda: click.confirm("Deploy?", default=True),
        "select": lambda: click.prompt("Env", type=click.Choice(ENVIRONMENTS), default="prod"),
        "password": lambda: click.prompt("Password", hide_input=True),
    }


def create_rich_prompts() -> Prompts:
    from rich.prompt import Confirm, Prompt

    return {
        "text": lambda: Prompt.ask("Name"),
        "default": lambda: Prompt.ask("Name", default="demo"),
        "confirm": lambda: Confirm.ask("Deploy?", default=True),
        "select": lambda: Prompt.ask("Env", choices=ENVIRONMENTS),
        "password": lambda: Prompt.ask("Password", password=True),
    }


def ask_questions(prompts: Prompts, names: list[str]) -> None:
    for name in names:
        answer = json.dumps(prompts[name](), separators=(",", ":"))
        with Path("answers").open("a") as answers:
            print(answer, file=answers)
        print("got", answer)


def main() -> None:
    prompts = {
        "questionary": create_questionary_prompts,
        "click": create_click_prompts,
        "rich": create_rich_prompts,
    }[sys.argv[1]]()
    if sys.argv[2:]:
        return ask_questions(prompts, sys.argv[2:])
    while True:
        line = input("app> ")
        try:
            ask_questions(prompts, line.split())
        except (KeyboardInterrupt, RuntimeError):
            print("stopped")


main()
