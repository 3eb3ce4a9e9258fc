"""Finds the cluster as kubectl does: KUBECONFIG, then the home folder, then the pod's own account."""

import os
from pathlib import Path
from typing import Any

import kubernetes
import yaml

from webhook.cluster.errors import KubeconfigError, one_line

_config: Any = kubernetes.config  # it has no type annotations


def load_configuration(context: str | None) -> tuple[Any, str]:
    """The `kubernetes` package's Configuration, and the context's namespace."""
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    if any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        return _from_files(paths, context)
    if context or os.environ.get("KUBECONFIG") or not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise KubeconfigError(f"no cluster: there is no kubeconfig at {one_line(paths)}; set KUBECONFIG")
    return _from_account(), "default"


def _from_files(paths: str, context: str | None) -> tuple[Any, str]:
    configuration = kubernetes.client.Configuration()
    try:
        merged = _config.kube_config.KubeConfigMerger(paths).config
        loader = _config.kube_config.KubeConfigLoader(merged, context or None, config_base_path=None)
        loader.load_and_set(configuration)
        if not getattr(loader, "host", ""):
            raise _config.ConfigException("its cluster has no server")
        return configuration, loader.current_context["context"].get("namespace") or "default"
    except yaml.YAMLError as error:
        # The parser's own message quotes the file, which holds credentials.
        mark = getattr(error, "problem_mark", None)
        raise _unusable(paths, f"bad YAML at line {mark.line + 1}" if mark else "it is not YAML") from None
    except (_config.ConfigException, OSError) as error:
        raise _unusable(paths, str(error)) from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise _unusable(paths, "it does not have the shape of a kubeconfig") from None


def _from_account() -> Any:
    configuration = kubernetes.client.Configuration()
    try:
        _config.load_incluster_config(configuration)
    except (_config.ConfigException, OSError) as error:
        raise KubeconfigError(f"cannot use this pod's service account: {one_line(error)}") from None
    return configuration


def _unusable(paths: str, problem: str) -> KubeconfigError:
    return KubeconfigError(
        one_line(f"cannot use the kubeconfig {paths}: {problem.rstrip('.')}; check `kubectl config view`")
    )
