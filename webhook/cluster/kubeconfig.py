"""Finds the cluster as kubectl does: KUBECONFIG, then the home folder, then the pod's own account."""

import base64
import json
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import getproxies

import kubernetes
import yaml
from urllib3.util import Url

from webhook.cluster.credentials import ConfiguredCredentials, CredentialSource
from webhook.cluster.errors import KubeconfigError, one_line
from webhook.cluster.exec_plugin import ExecPlugin, PluginEntry
from webhook.cluster.impersonation import Impersonation, impersonation_of
from webhook.cluster.proxy import proxy_for
from webhook.model.decode import Json, convert
from webhook.model.errors import InvalidError

_config: Any = kubernetes.config  # it has no type annotations

_LISTS = ("clusters", "contexts", "users")
_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, RecursionError)
_NO_KUBECONFIG = "it does not have the shape of a kubeconfig"
_TOLD_TO_PLUGINS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


class Access(NamedTuple):
    """How to reach one cluster, and as whom."""

    configuration: Any  # the `kubernetes` package's, with the server and its certificates
    credentials: CredentialSource
    proxy: Url | None
    context: str = ""  # empty for the pod's own account
    namespace: str = "default"
    impersonation: Impersonation | None = None


def find_access(context: str | None) -> Access:
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    if files := _existing(paths):
        return _from_files(files, context)
    if context or os.environ.get("KUBECONFIG") or not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise KubeconfigError(f"no cluster: there is no kubeconfig at {one_line(paths)}; set KUBECONFIG")
    return _from_account()


def _existing(paths: str) -> list[Path]:
    """The kubeconfig files that exist. A `~` is expanded only where kubectl would find no file."""
    listed = [Path(path) for path in dict.fromkeys(paths.split(os.pathsep)) if path]
    return [path for path in listed if path.exists()] or [
        path for path in map(Path, map(os.path.expanduser, listed)) if path.exists()
    ]


def _from_files(files: list[Path], context: str | None) -> Access:
    paths = os.pathsep.join(map(str, files))
    merged = _merged(files)
    if not (context := context or merged["current-context"]):
        raise _unusable(paths, "it sets no current-context, and no --context was given")
    try:
        return _from_context(merged, context)
    except InvalidError as error:
        raise _unusable(paths, f"the user of the context {context}: {error}") from None
    except (_config.ConfigException, OSError) as error:
        raise _unusable(paths, str(error)) from None
    except _WRONG_SHAPE:
        raise _unusable(paths, _NO_KUBECONFIG) from None


def _from_context(merged: Json, name: str) -> Access:
    configuration: Any = kubernetes.client.Configuration()
    loader = _config.kube_config.KubeConfigLoader(merged, name, config_base_path=None)
    context = loader.current_context["context"]
    cluster, user = _entry(merged, "cluster", context), _entry(merged, "user", context)
    impersonation = impersonation_of(user)
    plugin = user.pop("exec", None)  # the package would run it, and pass over its failure
    loader.load_and_set(configuration)
    if not getattr(loader, "host", ""):
        raise _config.ConfigException("its cluster has no server")
    return Access(
        configuration,
        _credential_source(configuration, user, plugin, cluster),
        proxy_for(configuration.host, cluster.get("proxy-url", ""), getproxies()),
        name,
        context.get("namespace") or "default",
        impersonation,
    )


def _entry(merged: Json, kind: str, context: Json) -> Json:
    """The cluster or the user that a context names."""
    return next(
        (node.value[kind] for node in merged[f"{kind}s"] if node.value["name"] == context.get(kind)), {}
    )


def _credential_source(
    configuration: Any, user: Json, plugin: Json | None, cluster: Json
) -> CredentialSource:
    """As in kubectl, a plugin is run only for a user who has no other credentials."""
    for field in "tokenFile", "auth-provider":
        if user.get(field) and not configuration.api_key:
            raise InvalidError("", f"its {field} gives no token")
    if plugin is None or configuration.api_key or configuration.cert_file:
        return ConfiguredCredentials(configuration)
    try:
        entry = convert(plugin, PluginEntry)
    except InvalidError as error:
        raise InvalidError("exec", str(error)) from None
    return ExecPlugin(entry, _cluster_info(cluster, configuration) if entry.provide_cluster_info else None)


def _cluster_info(cluster: Json, configuration: Any) -> Json:
    """What kubectl tells a plugin that sets `provideClusterInfo`."""
    info = {field: cluster[field] for field in _TOLD_TO_PLUGINS if cluster.get(field)}
    if configuration.ssl_ca_cert:
        info["certificate-authority-data"] = base64.b64encode(
            Path(configuration.ssl_ca_cert).read_bytes()
        ).decode()
    extensions = {named["name"]: named.get("extension") for named in cluster.get("extensions") or ()}
    return info | {"config": extensions.get(_PLUGIN_EXTENSION)}


def _merged(files: list[Path]) -> Json:
    """Merges kubeconfigs as kubectl does: the first value wins. The library's merger takes the last."""
    current = ""
    entries: dict[str, Json] = {section: {} for section in _LISTS}
    for path in files:
        try:
            content = _read(path)
            current = current or content.get("current-context") or ""
            for section in _LISTS:
                entries[section] = _by_name(content, section, path) | entries[section]
        except _WRONG_SHAPE:
            raise _unusable(path, _NO_KUBECONFIG) from None
    return {"current-context": current} | {section: list(entries[section].values()) for section in _LISTS}


def _read(path: Path) -> Any:
    try:
        content = _parsed(path.read_bytes())
    except OSError as error:
        raise _unusable(path, error.strerror or str(error)) from None
    except yaml.YAMLError as error:
        # The parser's own message quotes the file, which holds credentials.
        mark = getattr(error, "problem_mark", None)
        raise _unusable(path, f"bad YAML at line {mark.line + 1}" if mark else "it is not YAML") from None
    return {} if content is None else content


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)  # PyYAML refuses JSON that is indented with tabs
    except ValueError:
        return next(yaml.safe_load_all(text), None)


def _by_name(content: Json, section: str, path: Path) -> Json:
    """Indexes a kubeconfig's section. Each entry keeps its file, where its relative paths start."""
    found: Json = {}
    for entry in content.get(section) or ():
        if entry["name"] in found:
            raise _unusable(path, f"two of its {section} are named {entry['name']}")
        plugin = (entry.get("user") or {}).get("exec") or {}
        if os.sep in (plugin.get("command") or ""):  # a bare name is looked up in PATH instead
            plugin["command"] = str(path.absolute().parent / plugin["command"])
        found[entry["name"]] = _config.kube_config.ConfigNode(f"{section}/{entry['name']}", entry, str(path))
    return found


def _from_account() -> Access:
    configuration: Any = kubernetes.client.Configuration()
    try:
        _config.load_incluster_config(configuration)
    except (_config.ConfigException, OSError) as error:
        raise KubeconfigError(f"cannot use this pod's service account: {one_line(error)}") from None
    proxy = proxy_for(configuration.host, "", getproxies())
    return Access(configuration, ConfiguredCredentials(configuration), proxy)


def _unusable(paths: str | Path, problem: str) -> KubeconfigError:
    return KubeconfigError(
        one_line(f"cannot use the kubeconfig {paths}: {problem.rstrip('.')}; check `kubectl config view`")
    )
