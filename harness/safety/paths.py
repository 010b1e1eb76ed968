"""Which paths a tool may touch: those inside the workspace that are not named like secrets."""

from __future__ import annotations

import os
import re
import unicodedata
from fnmatch import translate
from pathlib import Path, PurePath

from harness.core.errors import ConfigError, ToolError

StrPath = str | os.PathLike[str]

MAX_PATH_CHARS = 4096


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())))


_SECRET_FOLDERS = _any_of(
    ".ssh .gnupg .aws .azure .kube .password-store .env .secrets .credentials"
)
# Packages have these names too, so the source code in them is no secret.
_SECRET_DATA_FOLDERS = {"secrets", "credentials"}
_SOURCE = re.compile(r"\.(py[ci]?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|[ch](pp)?|cc)$")
_PUBLIC_CERTIFICATES = _any_of("cacert.pem cacerts.pem ca-bundle.pem chain.pem fullchain.pem")
_SECRET_FILES = _any_of(
    """
    .env .env.* .env-* .env_* *.env .envrc .flaskenv .dev.vars
    id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*_key
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab
    .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .dockercfg .s3cfg .boto .vault-token
    .git-credentials kubeconfig *.kubeconfig *.tfstate *.tfvars *.secret *.secrets
    token.json service[-_]account*.json serviceaccount*.json client_secret*.json .*_history
    """
)
# Only as data: secrets.py and credentials.md are about secrets, and hold none.
_SECRET_DATA = re.compile(
    r"(.*[._-])?(secrets?|credentials?|passwords?|(api|private|secret|access)[_-]?keys?)"
    r"((\.[^.]+)?\.(json|ya?ml|toml|ini|cfg|conf|txt|csv|xml|properties))?",
    re.DOTALL,
)
_SECRET_PLACES = {(".docker", "config.json"), ("gh", "hosts.yml"), ("etc", "shadow")}
_TEMPLATE = re.compile(r"[._-](example|sample|template|tmpl|dist)(\.[a-z]+)?$|\.pub$")
_COPY = re.compile(r"(\.(bak|backup|old|orig|save|sw[op]|tmp|\d+)|[~#])$")


def is_secret(path: StrPath) -> bool:
    """Whether the path is named like a secret, or lies in a folder that is. Reads nothing."""
    parts = [_folded(part) for part in PurePath(path).parts]
    if not parts:
        return False
    *folders, name = parts
    if any(_SECRET_FOLDERS.match(part) for part in folders):
        return True
    if _SECRET_FOLDERS.match(name) or tuple(parts[-2:]) in _SECRET_PLACES:
        return True
    if _SECRET_DATA_FOLDERS.intersection(folders) and not _SOURCE.search(name):
        return True
    if _TEMPLATE.search(name) or _PUBLIC_CERTIFICATES.match(name):
        return False
    names = {name, _COPY.sub("", name).lstrip("#")}
    return any(_SECRET_FILES.match(n) or _SECRET_DATA.fullmatch(n) for n in names)


def _folded(name: str) -> str:
    """One spelling for the names that some file system takes to be the same."""
    if not name.isascii():
        name = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return name.casefold().rstrip(". ")


class OutsideWorkspaceError(ToolError):
    """A path leads out of the workspace."""

    def __init__(self, path: str, root: Path) -> None:
        super().__init__(f'"{path}" is outside the workspace, {root}.')
        self.path = path


class Workspace:
    """A folder that tools are confined to."""

    def __init__(self, root: StrPath = ".") -> None:
        self.root = Path(os.path.realpath(os.path.expanduser(root)))
        if not self.root.is_dir():
            raise ConfigError(f'The workspace "{root}" is not a folder. Give one that exists.')

    def resolve(self, path: StrPath) -> Path:
        """The real path, existing or not. Raises ToolError outside the root, or for a secret."""
        text = os.fspath(path)
        if len(text) > MAX_PATH_CHARS or re.search("[\0\ud800-\udc7f]", text):
            raise ToolError(f"{text[:80]!r} is not a valid path.")
        given = self.root / os.path.expanduser(text)
        real = Path(os.path.realpath(given))
        if not real.is_relative_to(self.root):
            raise OutsideWorkspaceError(text, self.root)
        # At a loop, realpath gives up and leaves the links after it unresolved.
        if any(os.path.islink(step) for step in self._steps_to(real)):
            raise ToolError(f'"{text}" goes through a loop of links.')
        if self.withholds(given) or self.withholds(real):
            raise ToolError(f'"{text}" is withheld: it is named like a secret, or leads to one.')
        return real

    def resolve_for_change(self, path: StrPath) -> Path:
        """Like `resolve`, and refuses git's own files: they can make `git status` run a program."""
        real = self.resolve(path)
        if (
            any(_folded(part) == ".git" for part in PurePath(self.name_of(self.root / path)).parts)
            or any(_is_git_data(step) for step in self._steps_to(real))
            or _is_git_data(self.root)
            or real.name == "HEAD"  # It would let any folder pass for a repository.
        ):
            raise ToolError(f'"{path}" belongs to git, so only git may change it.')
        return real

    def withholds(self, path: Path) -> bool:
        """Whether this absolute path is a secret. The root's own name doesn't count."""
        name = PurePath(self.name_of(path))
        # A folder such as reset-password/ is judged by what a source file in it would be.
        return is_secret(name) and (not os.path.isdir(path) or is_secret(name / "file.py"))

    def name_of(self, path: Path) -> str:
        """The path as the model is shown it: from the root, if it is inside."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def _steps_to(self, real: Path) -> list[Path]:
        return [real, *real.parents][: len(real.parts) - len(self.root.parts)]


def _is_git_data(path: Path) -> bool:
    """By content too, because `.git` may be a link or a pointer to a folder of any name."""
    return _folded(path.name) == ".git" or (
        os.path.isfile(path / "HEAD")
        and (os.path.isdir(path / "objects") or os.path.isfile(path / "commondir"))
    )
