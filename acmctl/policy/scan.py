"""The `scan:` section. policies/default.yaml explains each key and holds the defaults."""

from typing import Literal

from acmctl.base.yamlfile import Section

FindingType = Literal["missing", "outdated", "contradiction", "duplicate", "secret", "oversize"]


class ScanPolicy(Section, frozen=True):
    exclude: tuple[str, ...]
    exclude_types: tuple[FindingType, ...]

    def __post_init__(self) -> None:
        if self.exclude:
            from pathspec import GitIgnoreSpec

            GitIgnoreSpec.from_lines(self.exclude)  # a bad pattern is refused here, where its file and line are known
