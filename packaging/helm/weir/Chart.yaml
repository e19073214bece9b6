apiVersion: v2
name: weir
description: A shared gateway that denies by default, as the only way out for pods that run unvetted code
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
