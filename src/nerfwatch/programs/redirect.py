"""Makes Python import a commit's copy of a project wherever it would import the working tree.

For a candidate the "copy" is the working tree itself, which then only replaces an older install.
It is run as `sitecustomize`, from a folder on PYTHONPATH that also holds its settings. That may be
in the user's own interpreter, so it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

SETTINGS, STRAYED = "folders.json", "strayed.txt"


class Redirect:
    def __init__(self, tree: Path, copy: Path) -> None:
        self._tree, self._copy = tree, copy
        self._installed = self._installed_from_tree()

    def moved(self, path: str | Path) -> Path | None:
        """Its place in the copy. None for what is no part of the project, such as its .venv."""
        real = Path(path).resolve()
        if not _within(real, self._tree):
            return None
        if self._tree in self._copy.parents and _within(real, self._copy):
            return None
        inside = real.relative_to(self._tree)
        pythons = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)]
        if any(self._tree in python.parents and python in real.parents for python in pythons):
            return None
        return None if "site-packages" in inside.parts else self._copy / inside

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = (finder for finder in sys.meta_path if finder is not self)
        found = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        spec = next(filter(None, found), None)
        if spec is None or name.partition(".")[0] == "nerfwatch":  # Our own workers import it.
            return spec
        places = list(spec.submodule_search_locations or [str(spec.origin)] * spec.has_location)
        if not spec.has_location:  # A namespace package, which may be spread over several folders.
            if name in self._installed or any(map(self.moved, places)):
                own = [str(folder / name) for folder in self._installed.get(name, ())]
                spec.submodule_search_locations = own + [str(self.moved(p) or p) for p in places]
            return spec
        place = Path(places[0]).resolve()
        moved = self.moved(place)
        if moved and moved != place:
            folders = [moved.parent]
        elif name in self._installed and {"site-packages", "dist-packages"} & set(place.parts):
            folders = self._installed[name]
        else:
            return spec
        if spec := PathFinder.find_spec(name, list(map(str, folders))):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r} in this version's source", name=name)

    def _installed_from_tree(self) -> dict[str, list[Path]]:
        """The packages that `pip install .` copied from the working tree, and where to look."""
        packages: dict[str, list[Path]] = {}
        for record in (r for p in sys.path for r in Path(p).glob("*.dist-info/direct_url.json")):
            from urllib.parse import urlsplit
            from urllib.request import url2pathname

            source = json.loads(record.read_bytes())
            url = urlsplit(source["url"])
            project = url.scheme == "file" and self.moved(url2pathname(url.path))
            if not project or source.get("dir_info", {}).get("editable"):
                continue
            if "archive_info" in source:
                if project.exists():  # Someone else's wheel, which the repository carries.
                    continue
                project = project.parent.parent  # Built into dist/.
            for line in record.with_name("RECORD").read_text("utf-8").splitlines():
                top = line.partition(",")[0].partition("/")[0]
                if (name := top[:-3] if top.endswith(".py") else top).isidentifier():
                    packages[name] = [project / "src", project]
        return packages


def _within(path: Path, folder: Path) -> bool:
    return folder in (path, *path.parents)


def _note_reads(changed: list[Path], notes: Path) -> None:
    """A path that the program works out for itself can still lead to an edited file."""
    edited = set(changed)  # A submodule is listed as its folder.

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
            file = Path(os.path.realpath(os.fsdecode(arguments[0])))
            if not arguments[2] & os.O_WRONLY and not edited.isdisjoint((file, *file.parents)):
                with notes.open("a", encoding="utf-8", errors="replace") as opened:
                    print(file.name, file=opened)

    sys.addaudithook(hook)


def _start() -> None:
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry) != here]
    tree, copy, changed = json.loads((here / SETTINGS).read_bytes())
    redirect = Redirect(Path(tree), Path(copy))
    if changed:
        _note_reads([Path(tree, name) for name in changed], here / STRAYED)
    sys.path[:] = [str(redirect.moved(entry) or entry) for entry in sys.path]
    sys.meta_path.insert(0, redirect)
    # The interpreter may have a module of this name of its own.
    ours = sys.modules.pop(__name__)
    with suppress(ImportError):
        __import__(__name__)
    sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _start()
