apiVersion: v2
name: tranche
description: A Kubernetes batch operator that writes every record exactly once
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.31.0-0"
keywords: [batch, etl, operator, spring-batch]
