"""The list of commands that `acmctl --help` prints."""

from typing import Any

from typer.core import TyperGroup

from acmctl.cli import COMMANDS_BY_JOB


class GroupedByJob(TyperGroup):
    """A command group whose help has one section for each job."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write the list of commands into the help, under a heading for each job."""
        for job, names in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name, self._summary(name)) for name in names])

    def _summary(self, name: str) -> str:
        """Return the first sentence of the help of a command, such as `compact` or `memory scan`."""
        command: Any = self
        for word in name.split():
            command = command.commands[word]
        return str(command.get_short_help_str(limit=200))
