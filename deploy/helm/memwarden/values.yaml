image:
  repository: memwarden  # build it from deploy/Dockerfile, and push it to your own registry
  tag: ""                # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Secrets that you make. The chart holds none.
secrets:
  # Variables for every replica: MEMWARDEN_DATABASE_URL, MEMWARDEN_VAULT_URL, MEMWARDEN_LEDGER_URL, and the root key's
  # MEMWARDEN_TRANSIT_URL, MEMWARDEN_TRANSIT_KEY and a login, unless `settings` has kms_alias or transit_url.
  # Optionally MEMWARDEN_REDIS_URL.
  gateway: memwarden
  # Variables for the migration job alone: MEMWARDEN_DATABASE_OWNER_URL and MEMWARDEN_LEDGER_OWNER_URL.
  owner: memwarden-owner
  # A kubernetes.io/tls secret, to serve HTTPS.
  tls: ""

# Other settings, such as opa_url or trusted_proxies.
settings:
  drain_seconds: 10

# A service account that you make, for Vault's Kubernetes login or an IAM role. The migration job uses it too.
serviceAccountName: ""
# Such as a CA certificate, Vault Agent's token, or a folder for checkpoints.
extraVolumes: []
extraVolumeMounts: []

replicas: 2  # without autoscaling
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70
maxUnavailable: 1

resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 2Gi}

networkPolicy:
  enabled: true
  # Who may call the gateway and scrape /metrics.
  ingressFrom:
    - podSelector: {}
  # Where the gateway may connect, besides DNS: PostgreSQL, Valkey, OPA and the transit engine in this namespace.
  egress:
    - to:
        - podSelector: {}
      ports:
        - {port: 5432, protocol: TCP}
        - {port: 6379, protocol: TCP}
        - {port: 8181, protocol: TCP}
        - {port: 8200, protocol: TCP}

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8420"
nodeSelector: {}
tolerations: []
