apiVersion: v2
name: memwarden
description: A governance and privacy gateway in front of the memory of AI agents
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
