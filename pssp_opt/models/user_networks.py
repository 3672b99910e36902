"""The plain networks that this process was given, by a Python call or by `--plugin`.

A study, a database or an export holds only a network's name and digest. Its code reaches workers
and trainers as a pickle on their standard input, which is never written to a file.
"""

import logging
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from pssp_opt.utils.errors import UserError, describe_exception
from pssp_opt.utils.hashing import compute_digest

# Imported lazily, since they load PyTorch.
if TYPE_CHECKING:
    from pssp_opt.models.code_digest import CodeDigest
    from pssp_opt.models.stages import Model

Plugin: TypeAlias = str | Path | Callable[..., Any]
"""A Python file, or a class or function that returns an `nn.Module`."""
Plugins: TypeAlias = Plugin | Sequence[Plugin] | None

_PLUGIN_MODULE_PREFIX = "_pssp_opt_plugin_"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PickledNetwork:
    """A network as a process sends it to its own child."""

    name: str
    digest: str
    payload: bytes
    import_paths: list[str]


class UserNetwork:
    """One version of a user's class or function. `path` is its plug-in file, if it has one."""

    def __init__(self, name: str, factory: Callable[..., Any], path: Path | None = None) -> None:
        self.name, self.factory, self.path = name, factory, path
        self.latest_digest: str | None = None
        """The digest as of the current public call, or None until that call needs it."""

    @cached_property
    def _code(self) -> "CodeDigest":
        return self._compute_code_digest()

    def _compute_code_digest(self) -> "CodeDigest":
        from pssp_opt.models.code_digest import CodeDigest

        code = CodeDigest(self.factory)
        self.latest_digest, _data_digests[code.value] = code.value, code.data_digests
        return code

    @property
    def digest(self) -> str:
        return self._code.value

    def is_outdated(self) -> bool:
        """Return whether a global that it uses was reassigned, or changed in place."""
        if self._code.is_outdated():
            return True
        return self.digest != (self.latest_digest or self._compute_code_digest().value)

    def has_digest(self, digest: str | None) -> bool:
        # A version that cannot be digested must not block its correction.
        with suppress(UserError):
            return self.digest == digest
        return False

    @cached_property
    def model(self) -> "Model":
        from pssp_opt.models.plain_network import build_model, read_keywords

        return build_model(self.factory, read_keywords(self.factory))

    @cached_property
    def pickled(self) -> PickledNetwork:
        """The code by value, so that a child neither runs a script nor reads an edited file."""
        import cloudpickle

        from pssp_opt.models.code_digest import build_unpicklable_error
        from pssp_opt.models.plain_network import read_keywords

        keywords = read_keywords(self.factory)
        names = self._code.module_names - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in names if name in sys.modules]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            payload = cloudpickle.dumps((self.factory, keywords))
        except Exception as error:
            for name, value in self._code.list_data_bindings():
                try:
                    cloudpickle.dumps(value)
                except Exception:
                    raise build_unpicklable_error(name, value) from error
            raise UserError(
                f"{self.name} uses a global value that cannot be sent to a trainer process "
                f"({error}). Create that value inside the network."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        paths = [str(Path(entry).resolve()) for entry in sys.path]
        return PickledNetwork(self.name, self.digest, payload, paths)


@dataclass(frozen=True)
class ReceivedNetwork:
    """A network that the parent process sent."""

    digest: str
    model: "Model"


class _StopPlugin(BaseException):
    """Ends a plug-in file at a call that would use its network, such as `create_study`."""


# By name. The last version is the current one.
_versions: dict[str, list[UserNetwork]] = {}
_received: dict[str, ReceivedNetwork] = {}
_loading_paths: list[Path] = []
# `CodeDigest.data_digests` of every digest that this process has computed.
_data_digests: dict[str, dict[str, str]] = {}


def find_network(name: str) -> UserNetwork | ReceivedNetwork | None:
    """Return the current version of the network `name`, if this process was given one."""
    if name not in _versions:
        return _received.get(name)
    if (network := _versions[name][-1]).is_outdated():
        _versions[name][-1] = UserNetwork(name, network.factory, network.path)
    return _versions[name][-1]


def invalidate_digests() -> None:
    """Make the next use of each network recompute its digest. Every public call begins with it."""
    for versions in _versions.values():
        for network in versions:
            network.latest_digest = None


def list_changed_globals(old_digest: str, new_digest: str) -> list[str]:
    """Return the names whose values differ between two digests, if this process computed both."""
    old, new = (_data_digests.get(digest, {}) for digest in (old_digest, new_digest))
    return sorted(name for name in old.keys() & new.keys() if old[name] != new[name])


def list_network_names() -> list[str]:
    return list(_versions)


def select_version(name: str, digest: str | None) -> None:
    """Make the version of `name` that has `digest` current, if this process was given it."""
    _versions.get(name, []).sort(key=lambda v: v.has_digest(digest) and not v.is_outdated())


def get_user_networks(names: Iterable[str]) -> list[UserNetwork]:
    """Return the current versions of those `names` that are plain networks."""
    networks = map(find_network, dict.fromkeys(names))
    return [network for network in networks if isinstance(network, UserNetwork)]


def register_network(factory: Callable[..., Any]) -> str:
    """Make `factory` the current network of its name, and return that name."""
    from pssp_opt.models.plain_network import get_factory_name, is_network_factory

    name = get_factory_name(factory)
    if not is_network_factory(factory):
        raise UserError(
            "a network must be a class or function, not an instance, with the keywords input_width "
            f"and state_count, as in `def __init__(self, input_width, state_count)`. {name} is not."
        )
    if not name.isidentifier():
        raise UserError(f"a network needs a name, got {name}. Define it with `def` or `class`.")
    if _loading_paths:
        _add_version(UserNetwork(name, factory, _loading_paths[-1]))
        raise _StopPlugin
    network = UserNetwork(name, factory)
    # Pickle it now, so that trainers get the same global values that the digest covers.
    digest = network.pickled.digest
    _add_version(network)
    _versions[name][:-1] = [other for other in _versions[name][:-1] if not other.has_digest(digest)]
    return name


def _add_version(network: UserNetwork) -> None:
    from pssp_opt.models.registry import is_installed_model

    if is_installed_model(network.name):
        raise UserError(f"{network.name!r} is the name of an installed model. Rename your network.")
    _versions.setdefault(network.name, []).append(network)


def load_plugins(plugins: Plugins) -> None:
    """Register the networks that `plugins` are, or that their files define."""
    invalidate_digests()
    for plugin in plugins if isinstance(plugins, list | tuple) else filter(None, [plugins]):
        if isinstance(plugin, str | Path):
            _load_plugin_file(Path(plugin).expanduser().resolve())
        else:
            register_network(plugin)  # type: ignore[arg-type]


def _load_plugin_file(path: Path) -> None:
    from pssp_opt.models.plain_network import is_network_factory

    if not (path.is_file() and path.suffix == ".py"):
        raise UserError(f"--plugin {path}: no such Python file. Give a file that ends in .py.")
    if path in _loading_paths:
        # The script passes itself as a plug-in.
        raise _StopPlugin
    module = ModuleType(_PLUGIN_MODULE_PREFIX + compute_digest(str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Appended, so that the file's neighbours can be imported but do not shadow a library.
    _extend_import_paths([str(path.parent)])
    arguments, sys.argv = sys.argv, [str(path)]
    _loading_paths.append(path)
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except _StopPlugin:
        _log.info(f"{path.name} was run only up to the first call that takes its network.")
    except (Exception, SystemExit) as error:
        raise UserError(f"--plugin {path.name}: {describe_exception(error)}") from error
    finally:
        sys.argv = arguments
        _loading_paths.pop()
    for name, value in list(vars(module).items()):
        if is_network_factory(value):
            _add_version(UserNetwork(name, value, path))
    if not any(versions[-1].path == path for versions in _versions.values()):
        raise UserError(
            f"--plugin {path.name}: it defines no class or function with the keywords input_width "
            "and state_count, outside an `if __name__` block."
        )


def receive_networks(networks: Iterable[PickledNetwork]) -> None:
    """In a worker or a trainer, load the networks that its parent sent."""
    for network in (network for network in networks if network.name not in _received):
        from pssp_opt.models.plain_network import build_model

        _extend_import_paths(network.import_paths)
        try:
            model = build_model(*pickle.loads(network.payload))
        except Exception as error:
            cause = describe_exception(error)
            raise UserError(f"a worker cannot load {network.name}: {cause}") from error
        _received[network.name] = ReceivedNetwork(network.digest, model)


def _extend_import_paths(paths: Iterable[str]) -> None:
    sys.path.extend(path for path in paths if path not in sys.path)
