"""What the gate asks of git. Nothing here changes the repository or runs any of its code."""

from __future__ import annotations

import io
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_backtest_audit.findings import UsageError

_SHALLOW = (
    "this clone is shallow, so fetch its history: `fetch-depth: 0` for actions/checkout, "
    "`GIT_DEPTH: 0` on GitLab, or "
    "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`"
)
_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"


class GitError(UsageError):
    """Git ran and refused."""


def git(folder: Path | str, *arguments: str, stdin: bytes = b"") -> bytes:
    # A file-system monitor is a program that the repository's own settings name.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *arguments]
    # A git hook exports the outer repository's location, which is wrong for any other folder.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    except OSError as error:
        raise UsageError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise GitError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


@dataclass(frozen=True)
class Changes:
    """Files that differ from a commit. A rename is a deletion and an addition."""

    paths: frozenset[Path]
    added: frozenset[Path] = frozenset()
    deleted: frozenset[Path] = frozenset()


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, *folders: Path) -> Repository:
        """The repository of the first folder that is in one."""
        for folder in folders:
            try:
                ascent = git(folder, "rev-parse", "--show-cdup").decode().strip()
            except GitError as error:
                refusal = error
            else:
                return cls(Path(os.path.normpath(folder / ascent)))
        raise UsageError(f"comparing with a commit needs a git repository; {refusal}")

    def commit(self, ref: str) -> str:
        try:
            return self._line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            remedy = self._remedy("check the name, or fetch it with `git fetch origin`")
            raise UsageError(f"git knows no commit `{ref}`; {remedy}") from None

    def merge_base(self, ref: str) -> str:
        try:
            return self._line("merge-base", self.commit(ref), self.commit("HEAD"))
        except GitError:
            remedy = self._remedy("name a branch that this one started from")
            raise UsageError(f"`{ref}` and HEAD have no merge base; {remedy}") from None

    def changes(self, commit: str) -> Changes:
        """From `commit` to the working tree, with the new files that nothing ignores."""
        exact = ("--no-renames", "--no-ext-diff", "--ignore-submodules=none")
        fields = self._fields("diff", "-z", "--name-status", *exact, commit, "--")
        status = {
            self.root / name: kind for kind, name in zip(fields[::2], fields[1::2], strict=True)
        }
        for name in self._fields("ls-files", "-z", "--others", "--exclude-standard"):
            # A file that was only taken out of the index is both deleted and untracked.
            status[self.root / name] = "M" if self.root / name in status else "A"
        return Changes(
            frozenset(status),
            added=frozenset(path for path, kind in status.items() if kind == "A"),
            deleted=frozenset(path for path, kind in status.items() if kind == "D"),
        )

    def supplies(self, folder: Path) -> bool:
        """Whether a commit can decide what `folder` holds: by files in it, or a link above it."""
        # Some file systems take `.Cache` for `.cache`.
        inside = f"{self._name(folder)}/".casefold()
        tracked = (f"{name}/".casefold() for name in self._fields("ls-files", "-z"))
        return inside == "./" or any(t.startswith(inside) or inside.startswith(t) for t in tracked)

    def beyond_the_working_tree(self) -> tuple[set[Path], dict[Path, str]]:
        """The submodules, and the blob of each file that a sparse checkout may leave out."""
        submodules, skipped = set(), {}
        for record in self._fields("ls-files", "-z", "-t", "--stage"):
            if record[0] == "S" or record.startswith(_SUBMODULE_MODE, 2):
                description, _, name = record.partition("\t")
                _, mode, blob, _ = description.split()
                if mode == _SUBMODULE_MODE:
                    submodules.add(self.root / name)
                elif mode != _LINK_MODE:
                    skipped[self.root / name] = blob
        return submodules, skipped

    def unfetched(self) -> set[str]:
        """The objects of HEAD that a partial clone would go to the network for."""
        listing = git(self.root, "rev-list", "--objects", "--no-walk", "--missing=print", "HEAD")
        return {line[1:].decode() for line in listing.splitlines() if line.startswith(b"?")}

    def files(self, commit: str) -> frozenset[str]:
        """The names of all that `commit` holds, from the root."""
        return frozenset(self._fields("ls-tree", "-r", "-z", "--name-only", commit))

    def read(self, commit: str, path: Path) -> bytes | None:
        """A file as it is in `commit`, or None if it is not there."""
        request = os.fsencode(f"{commit}:{self._name(path)}\n")
        reply = git(self.root, "cat-file", "--batch", "--follow-symlinks", stdin=request)
        header, _, content = reply.partition(b"\n")
        if header.endswith(b" missing"):
            return None
        if header.split()[1] != b"blob":
            raise UsageError(f"{self._name(path)} is not a file of the repository at {commit[:12]}")
        return content[:-1]

    def export(self, commit: str, folder: Path, wanted: Callable[[Path], bool]) -> None:
        """Write the `wanted` files of `commit` under `folder`, and its links."""
        entries = []
        for record in self._fields("ls-tree", "-r", "-z", commit):
            description, _, name = record.partition("\t")
            mode, kind, blob = description.split()
            is_link = mode == _LINK_MODE
            if kind == "blob" and ".." not in name.split("/"):
                entries.append((is_link, name, blob))
        # Links come last, so that nothing is written through one.
        chosen = sorted(each for each in entries if each[0] or wanted(self.root / each[1]))
        contents = self.blobs([blob for *_, blob in chosen])
        for (is_link, name, _), content in zip(chosen, contents, strict=True):
            copy = folder / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if is_link:
                with suppress(OSError):
                    copy.symlink_to(os.fsdecode(content))
            elif not os.path.lexists(copy):
                copy.write_bytes(content)

    def blobs(self, names: Sequence[str]) -> Iterator[bytes]:
        request = "".join(f"{name}\n" for name in names).encode()
        reply = io.BytesIO(git(self.root, "cat-file", "--batch", stdin=request))
        for name in names:
            size = reply.readline().split()[-1]
            if not size.isdigit():
                raise UsageError(f"this clone lacks the git object {name}; fetch it in full")
            yield reply.read(int(size) + 1)[:-1]

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def _remedy(self, otherwise: str) -> str:
        shallow = self._line("rev-parse", "--is-shallow-repository") == "true"
        return _SHALLOW if shallow else otherwise

    def _line(self, *arguments: str) -> str:
        return git(self.root, *arguments).decode().strip()

    def _fields(self, *arguments: str) -> list[str]:
        return os.fsdecode(git(self.root, *arguments)).split("\0")[:-1]
