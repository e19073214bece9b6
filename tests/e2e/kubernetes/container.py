"""container.py FOLDER NAMESPACE DEPLOYMENT CONTAINER: stands in for the kubelet, for one container.

It takes the command line, the variables and the volumes from the API server, and runs them under bubblewrap
on a read-only root, in the lab's network. The pod's volumes are kept in FOLDER.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

folder, namespace, deployment, name = sys.argv[1:]


def kubectl(*words):
    return subprocess.check_output(["kubectl", "-n", namespace, *words])


def get(kind, name):
    return json.loads(kubectl("get", kind, name, "-o", "json"))


def files_of(source):
    if "configMap" in source:
        return {key: text.encode() for key, text in get("configmap", source["configMap"]["name"])["data"].items()}
    if "secret" in source:
        data = get("secret", source["secret"]["secretName"])["data"]
        return {key: base64.b64decode(text) for key, text in data.items()}
    if "serviceAccountToken" in source:
        return {source["serviceAccountToken"]["path"]: kubectl("create", "token", pod["serviceAccountName"]).strip()}
    if "projected" in source:
        return {key: data for part in source["projected"]["sources"] for key, data in files_of(part).items()}
    return source["emptyDir"]


pod = get("deployment", deployment)["spec"]["template"]["spec"]
(container,) = [one for one in pod["containers"] + pod.get("initContainers", []) if one["name"] == name]
user = str(pod["securityContext"]["runAsUser"])
command = ["bwrap", "--unshare-user", "--uid", user, "--gid", user, "--unshare-pid", "--as-pid-1"]
command += ["--die-with-parent", "--clearenv", "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
command += ["--ro-bind", shutil.which("weir"), "/weir"]
for path in ["/usr/lib", "/lib", "/lib64", "/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt"]:
    command += ["--ro-bind-try", path, path]

fields = {"metadata.name": f"{deployment}-0", "metadata.namespace": namespace, "spec.nodeName": "node"}
for variable in container.get("env", []):
    value = variable.get("value") or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
    command += ["--setenv", variable["name"], value]

volumes = {volume["name"]: volume for volume in pod["volumes"]}
for mount in container["volumeMounts"]:
    place = Path(folder, mount["name"])
    if not place.exists():
        place.mkdir(parents=True, exist_ok=True)
        for key, data in files_of(volumes[mount["name"]]).items():
            (place / key).write_bytes(data)
    command += ["--ro-bind" if mount.get("readOnly") else "--bind", str(place), mount["mountPath"]]

os.execvp("bwrap", [*command, "--remount-ro", "/", "/weir", *container["args"]])
