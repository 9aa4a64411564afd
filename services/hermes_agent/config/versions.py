"""Chooses what a running process takes from the config's files. Each file keeps its own last good version."""

import contextlib
import copy
import functools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from hermes_agent.config import envfile, environment, fragments, restrictions, revocations, salvage
from hermes_agent.config.document import ConfigError, Document, Tree, is_blank, read_file
from hermes_agent.config.project import Config, Sources
from hermes_agent.config.sections import MAY_BE_EMPTY
from hermes_wire.errors import SetupError
from hermes_wire.redact import describe_exception

Commit = Callable[[], None]
Prepare = Callable[[Config], Commit]
Prepared = tuple[Config, list[Commit], list[str]]  # the last says what was revoked or closed for a fault
# What each file holds. It is None if the file does not exist, and the reason if the file cannot be read.
Files = dict[Path, bytes | str | None]


def read_files(folder: Path) -> Files:
    found: Files = {}
    paths = [folder / ".env", folder / "config.yaml"]
    try:
        paths += fragments.files(folder)
    except ConfigError as error:
        found[folder / fragments.FOLDER] = str(error)
    for path in paths:
        try:
            found[path] = envfile.content_of(path) if path.name == ".env" else read_file(path)
        except ConfigError as error:
            found[path] = str(error)
    return found


class Versions:
    """The last good version of each file, from one reload to the next."""

    def __init__(self, config: Config, parts: Sequence[Prepare]) -> None:
        self._folder, self._parts = config.folder, parts
        self._main, self._env = config.folder / "config.yaml", config.folder / ".env"
        self._good: dict[Path, Document] = {}
        for each in config.document.documents:
            self._good[config.folder / each.path.relative_to(config.document.path.parent)] = each
        self.first_files: Files = {path: each.content for path, each in self._good.items()}
        self.first_files[self._env] = config.dotenv_content
        self._revoked: set[Path] = set()  # the files whose last good version has since lost something
        self._dotenv, self._known = config.dotenv, config.variables
        self._variables = self._good_variables = _of_dotenv(config.variables, config.dotenv)
        self._changed_variables: set[str] = set()  # since the last reload that had no fault
        self._guards = revocations.guards(config.written_auth)

    def prepare(self, files: Files) -> tuple[list[Commit], list[str]]:
        """The changes that can be made, and the faults that hold the others back."""
        faults: dict[Path, str] = {}
        self._read_dotenv(files[self._env], faults)
        changes = self._parse(files, faults)
        offered = {*changes, *([self._env] if self._variables != self._good_variables else [])}
        while True:
            taken, refused, (config, commits, notes) = _choose(
                offered, functools.partial(self._attempt, files, changes, faults)
            )
            if not (waiting := self._moving(files, changes, taken, {*faults, *refused})):
                break
            offered, faults = offered - waiting.keys(), faults | waiting
        faults = refused | faults
        self._good = self._documents(files, changes, taken, faults)
        self._revoked = (self._revoked - taken) | (faults.keys() & self._good.keys())
        self._guards |= revocations.guards(config.written_auth)
        if self._env in taken:
            self._good_variables = self._variables
        if not (faults or notes):
            self._changed_variables.clear()
        return commits, list(dict.fromkeys([*faults.values(), *notes]))

    def _read_dotenv(self, content: bytes | str | None, faults: dict[Path, str]) -> None:
        before = self._dotenv
        try:
            self._dotenv = envfile.parse(self._env, _readable(content))
        except ConfigError as error:
            faults[self._env] = str(error)
            if isinstance(content, bytes):
                with contextlib.suppress(ConfigError):
                    self._dotenv = envfile.salvage(self._env, content, before)
        self._known = environment.load(self._folder, self._dotenv)
        self._variables = _of_dotenv(self._known, self._dotenv)
        self._changed_variables |= {name for name, _ in before.items() ^ self._dotenv.items()}

    def _parse(self, files: Files, faults: dict[Path, str]) -> dict[Path, Document]:
        """The files that differ from their last good versions, and are valid YAML. A deleted one has no content."""
        changes = {}
        unlisted = files.get(self._folder / fragments.FOLDER)
        for path in sorted((files.keys() | self._good.keys()) - {self._env}):
            content, good = files.get(path, unlisted), self._good.get(path)
            if good and content == good.content and path not in self._revoked:
                continue
            try:
                document = Document(path, _readable(content))
                if good:
                    self._refuse_cut_off(good, document)
                changes[path] = document
            except ConfigError as error:
                faults[path] = str(error)
        return changes

    def _refuse_cut_off(self, good: Document, new: Document) -> None:
        """A write that was cut short may leave valid YAML, with nothing in it or nothing under its last heading."""
        sections = {keys[0] for keys in restrictions.of(good.tree)}
        if new.tree is None and good.tree is not None:
            if new.path == self._main or (sections and new.content is not None):
                raise ConfigError(f"{new.path} is missing or empty. To lift every rule, write `tool_policies: []`.")
        elif isinstance(new.tree, dict):
            for key in sorted(sections & MAY_BE_EMPTY & new.tree.keys()):
                if new.tree[key] is None:
                    nothing = "[]" if key == "tool_policies" else "{}"
                    raise new.error((key,), f"has lost all its entries. To lift them, write `{key}: {nothing}`.")

    def _moving(
        self, files: Files, changes: dict[Path, Document], taken: set[Path], faulty: set[Path]
    ) -> dict[Path, str]:
        """The files that give up a restriction which a faulty one may take over. They wait, or it would be lost."""
        if not (faulty := faulty - {self._env, Path()}):
            return {}
        texts = [
            (_text(files.get(path)), _text(self._good[path].content if path in self._good else None)) for path in faulty
        ]

        def may_have_moved(restriction: restrictions.Restriction) -> bool:
            count = functools.partial(restrictions.mentions, restriction)
            return any(not new.strip() or count(new) > count(old) for new, old in texts)

        chosen = self._good | {path: changes[path] for path in taken & changes.keys()}
        before, after = (restrictions.of(*(each.tree for each in which.values())) for which in (self._good, chosen))
        moved = set(filter(may_have_moved, before - after))
        return {
            path: f"The change of {path} waits too, since `{'.'.join(min(lost))}` may be moving to a file with a fault."
            for path in sorted(taken & changes.keys() & self._good.keys())
            if (lost := moved & (restrictions.of(self._good[path].tree) - restrictions.of(changes[path].tree)).keys())
        }

    def _documents(
        self, files: Files, changes: dict[Path, Document], taken: set[Path], held: Collection[Path]
    ) -> dict[Path, Document]:
        chosen = self._good | {path: each for path, each in changes.items() if path in taken}
        for path, good in self._good.items():
            content = files.get(path)
            # config.yaml that is lost whole is an accident, and no wish to revoke everything.
            is_lost = not isinstance(content, bytes) or (path == self._main and is_blank(content))
            is_deleted = path in changes and content is None and path != self._main
            if path in held and (is_deleted or not is_lost) and isinstance(good.tree, dict) and good.tree.get("auth"):
                chosen[path] = narrower = copy.copy(good)
                auth: Any = good.tree["auth"]
                narrower.tree = good.tree | {"auth": revocations.narrowed(auth, _salvaged(content), self._known)}
        return {path: each for path, each in chosen.items() if each.content is not None or path == self._main}

    def _attempt(
        self, files: Files, changes: dict[Path, Document], faulty: Collection[Path], taken: set[Path], forced: bool
    ) -> Prepared:
        """Prepares each part with the changes that are `taken`. If `forced`, a part that fails keeps what it has."""
        held = {*faulty, *changes} - taken - {self._env}
        documents = self._documents(files, changes, taken, held)
        in_order = [documents.pop(self._main), *(documents[path] for path in sorted(documents))]
        config = Config(
            self._folder, Sources(in_order, self._dotenv, {} if self._env in taken else self._good_variables)
        )
        needed = self._guards | revocations.guards(config.written_auth)
        suspects = None if forced else self._changed_variables
        auth, unusable = revocations.usable(config.written_auth, config.variables, suspects)
        notes = [
            f"${{{name}}} is no longer set or valid, so its entry of `auth` is revoked."
            for name in sorted(unusable & self._changed_variables)
        ]
        salvaged = [_salvaged(files.get(path)) for path in sorted(held)]
        config.written_auth, closed = revocations.guarded(auth, needed, salvaged, config.variables)
        commits = []
        for prepare in self._parts:
            try:
                commits.append(prepare(config))
            except Exception:
                if not forced:
                    raise
        return config, commits, notes + closed


def _choose(
    offered: set[Path], attempt: Callable[[set[Path], bool], Prepared]
) -> tuple[set[Path], dict[Path, str], Prepared]:
    """The changed files that can be taken together, why the others cannot, and the attempt with the former."""
    taken, refused = set(offered), dict[Path, str]()
    while True:
        try:
            return taken, refused, attempt(taken, False)
        except Exception as error:
            if (blamed := getattr(error, "path", None)) not in taken:
                break
            refused[blamed] = _reason(error)
            taken.remove(blamed)
    # The fault shows in another file than the one that caused it, so the changes are tried one by one.
    taken, refused = set(), {}
    try:
        prepared = attempt(taken, False)
    except Exception as error:
        refused[Path()] = _reason(error)
        prepared = attempt(taken, True)
    for path in sorted(offered):
        try:
            prepared = attempt(taken | {path}, False)
            taken.add(path)
        except Exception as error:
            refused[path] = _reason(error)
    return taken, refused, prepared


def _of_dotenv(variables: dict[str, str], dotenv: dict[str, str]) -> dict[str, str]:
    """The values in force for the names in .env, since the real environment wins over that file."""
    return {name: variables[name] for name in dotenv}


def _readable(content: bytes | str | None) -> bytes | None:
    if isinstance(content, str):
        raise ConfigError(content)
    return content


def _salvaged(content: bytes | str | None) -> Tree:
    return salvage.read(content) if isinstance(content, bytes) else None


def _text(content: bytes | str | None) -> str:
    return salvage.decode(content) if isinstance(content, bytes) else ""


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, SetupError) else describe_exception(error)
