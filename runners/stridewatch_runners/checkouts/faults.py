"""Whose fault a failure is. Any other InputError is the code's, and trying again would not help."""

from stridewatch.errors import StridewatchError


class MachineFault(StridewatchError):
    """The network, the disk or the card failed. Another attempt may succeed."""


class NeedsApproval(StridewatchError):
    def __init__(self, sha: str) -> None:
        super().__init__(f"the commit {sha[:8]} is on no branch or tag of the repository, and was not approved")
        self.sha = sha
