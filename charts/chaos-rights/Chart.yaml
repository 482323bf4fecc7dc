apiVersion: v2
name: chaos-rights
description: The one right that Chaos Mesh's chart leaves out when it is limited to a namespace
type: application
version: 0.1.0
appVersion: 0.1.0
