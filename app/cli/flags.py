"""The command line's grammar. The flags of settings are made from `Settings`."""

import argparse
import ast
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from lookout import __version__
from lookout.app.config.settings import PLAIN_TASK_DEFAULTS, Settings
from lookout.app.config.values import choices_of, kinds_of
from lookout.envs.errors import InputError, unknown

_TASK_HELP = "A built-in or installed name, a Gymnasium id, module:id or path/to/file.py:Name."
# Each group begins at this setting, and takes those that follow it in `Settings`.
_GROUPS = {
    "task_args": "the task",
    "price": "prices and budgets",
    "observer": "the agents",
    "steps": "who learns, when, from what",
    "envs": "PPO",
    "device": "running",
}
_REPEATED = {
    "task_args": ("--task-arg", "NAME=VALUE"),
    "sheet_columns": ("--sheet-column", "COLUMN=HEADER"),
    "sheet_names": ("--sheet-name", "ROW=NAME"),
    "price_range": ("--price-range", "[NAME=]LO,HI"),
}
_METAVARS = {"prices": "FILE", "init": "RUN", "wandb": "PROJECT", "decimal": "MARK"}
_TASK_SETTINGS = ("task_args", "max_episode_steps")
_SHEET_OPTIONS = ("sheet_columns", "sheet_names", "skip_unknown", "decimal")


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, leaves out what was not given, and fails with one message."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(args)[: list(args).index("--") if "--" in args else None]
        commands = next((a.choices for a in self._actions if a.dest == "command"), None)
        for word in words:
            flag = word.partition("=")[0]
            if (
                flag.startswith("--")
                and " " not in flag
                and flag not in self._option_string_actions
            ):
                raise self._refusal_of(flag)
            if commands and not word.startswith("-"):
                if word not in commands:
                    raise unknown("command", word, commands)
                break  # The command's own parser looks at the rest.
        return super().parse_known_args(args, namespace)

    def _refusal_of(self, flag: str) -> InputError:
        name = flag[2:].replace("-", "_")
        # With underscores it is a misspelling, and the nearest flag is the better answer.
        if name in Settings.model_fields and "_" not in flag and self.prog != "lookout train":
            return InputError(f"{flag} is a flag of `lookout train`, not of `{self.prog}`.")
        return unknown("flag", flag, self._option_string_actions)


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """The "command", and the options that were given, under their names in Python."""
    parser = Parser(prog="lookout", description="Learn what is worth measuring.")
    parser.add_argument("--version", action="version", version=f"lookout {__version__}")
    json_help = "Print one JSON object on stdout, and all else on stderr."
    parser.add_argument("--json", action="store_true", help=json_help)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, usage, add_flags, summary in (
        ("tasks", "[TASK]", _tasks, "List the tasks, or show one's features and prices."),
        ("check", "TASK", _check, "Try a task out, and say what is wrong with it."),
        ("train", "TASK", _train, "Train an observer and a player."),
        ("resume", "RUN", _resume, "Go on from a run's last checkpoint."),
        ("eval", "RUN", _eval, "Evaluate a run, and export what its pair did."),
    ):
        prog = f"lookout {name}"
        command = commands.add_parser(
            name, prog=prog, usage=f"{prog} {usage} [options]", help=summary, description=summary
        )
        command.add_argument("--json", action="store_true", help=json_help)
        add_flags(command)
    options = vars(parser.parse_args(argv or ["--help"]))
    for name in _REPEATED.keys() & options.keys():
        options[name] = _mapping(name, options[name])
    return options


def _tasks(parser: Parser) -> None:
    parser.add_argument("task", metavar="TASK", nargs="?", help=_TASK_HELP)
    parser.add_argument("--write-prices", metavar="FILE", help="Write a price sheet to edit.")
    prices = ("price", "prices", *_SHEET_OPTIONS, "fee", "price_scale", "price_range")
    _add_settings(parser, (*_TASK_SETTINGS, *prices))


def _check(parser: Parser) -> None:
    parser.add_argument("task", metavar="TASK", help=_TASK_HELP)
    _add_settings(parser, _TASK_SETTINGS)


def _train(parser: Parser) -> None:
    parser.epilog = (
        "Flags override the settings file, which overrides the task's preset (see `lookout tasks "
        "TASK`), which overrides the defaults shown here."
    )
    add = parser.add_argument
    add("task", metavar="TASK", help=_TASK_HELP)
    add("--out", metavar="RUN", help="A new or empty folder; by default a fresh one under runs/.")
    add("--config", metavar="FILE", help="Settings in YAML, JSON or TOML.")
    add("--quiet", action="store_true", help="Print only warnings.")
    group: argparse._ActionsContainer = parser
    for name in Settings.model_fields:
        if name in _GROUPS:
            group = parser.add_argument_group(_GROUPS[name])
        _add_settings(group, [name])


def _resume(parser: Parser) -> None:
    add = parser.add_argument
    _add_run(parser)
    add("--steps", metavar="N", help="A new total, which counts the steps already taken.")
    add("--task", metavar="TASK", help="The run's task, if its file has moved.")
    add("--device", help="Where the networks run from now on: cpu, cuda or cuda:N.")
    add("--quiet", action="store_true", help="Print only warnings.")


def _eval(parser: Parser) -> None:
    add = parser.add_argument
    _add_run(parser)
    add("--episodes", metavar="N", help="How many to play. (default: 100)")
    add("--seed", metavar="S", help="Picks episodes apart from those of training. (default: 0)")
    switch = argparse.BooleanOptionalAction
    add("--deterministic", action=switch, help="Policies take their most likely choice.")
    add("--checkpoint", metavar="{best,last}", help="Which pair to evaluate. (default: best)")
    _add_settings(parser, ["workers", "device"])

    group = parser.add_argument_group("results")
    add = group.add_argument
    add("--out", metavar="DIR", help="The folder to export to. (default: RUN/eval)")
    add("--export", action=switch, help="Without it, only print the summary. (default: on)")
    add("--gamma", metavar="G", help="Also report returns with this discount.")
    info_help = "Report a key of the task's info for each episode. Repeatable."
    add("--info", action="append", metavar="KEY:sum|mean|max|any|final", help=info_help)
    add("--group-by", action="append", metavar="ATTRIBUTE", help="Compare groups. Repeatable.")

    group = parser.add_argument_group("other prices")
    group.add_argument("--price", metavar="P", help="A new price for every measurement.")
    group.add_argument("--prices", metavar="FILE", help="A sheet that reprices those it names.")
    group.add_argument("--price-scale", metavar="K", help="A new reward for a unit of price.")
    _add_settings(group, _SHEET_OPTIONS)

    group = parser.add_argument_group("another variant of the task")
    group.add_argument("--task", metavar="TASK", help="A task with the same spaces.")
    _add_settings(group, _TASK_SETTINGS)


def _add_run(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN", help="A folder that `lookout train` made.")
    trust_help = "Run the Python code that someone else's run names."
    parser.add_argument("--trust", action="store_true", help=trust_help)


def _add_settings(group: argparse._ActionsContainer, names: Iterable[str]) -> None:
    """Values stay text here: they are checked together with those from files and from Python."""
    for name in names:
        flag, text, kinds = f"--{name.replace('_', '-')}", _help(name), kinds_of(name)
        if name in _REPEATED:
            flag, metavar = _REPEATED[name]
            text += " Repeatable."
            group.add_argument(flag, dest=name, action="append", metavar=metavar, help=text)
        elif bool in kinds:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            choices = f"{{{','.join(choices_of(name))}}}" if choices_of(name) else "TEXT"
            metavar = "N" if int in kinds else "X" if float in kinds else choices
            group.add_argument(flag, metavar=_METAVARS.get(name, metavar), help=text)


def _help(name: str) -> str:
    field = Settings.model_fields[name]
    text = " ".join((field.description or "").split()).replace("%", "%%")
    if field.default in (None, {}):
        return text
    default = ("off", "on")[field.default] if isinstance(field.default, bool) else field.default
    if name in PLAIN_TASK_DEFAULTS:
        default = f"{default}, or {PLAIN_TASK_DEFAULTS[name]} for a Gymnasium environment"
    return f"{text} (default: {default})"


def _mapping(name: str, items: list[str]) -> dict[str, Any]:
    flag, form = _REPEATED[name]
    mapping = {}
    for item in items:
        # The side that is free text may itself hold an equals sign.
        free_key = name in ("sheet_names", "price_range")
        key, equals, value = item.rpartition("=") if free_key else item.partition("=")
        if name == "price_range" and not equals:
            key = "*"
        elif not (equals and (key := key.strip())):
            raise InputError(f"{flag} needs {form}, not {item!r}.")
        if key in mapping:
            raise InputError(f"{flag} gives {key!r} twice.")
        mapping[key] = _literal(value) if name == "task_args" else value
    return mapping


def _literal(text: str) -> Any:
    """A JSON or Python value where the text is one; else the text."""
    for read in (json.loads, lambda text: json.loads(json.dumps(ast.literal_eval(text))), float):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    return text
