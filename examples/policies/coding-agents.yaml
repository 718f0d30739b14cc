# A team of coding agents: they share what they learn, only CI states facts, and only maintainers set procedures.
version: 1

roles:
  coder: {}
  sandboxed: {inherits: [coder], description: Works on pull requests from strangers}
  maintainer: {inherits: [coder]}

rules:
  - id: coders-recall
    roles: [coder]
    operations: [read, search]
    classifications: [public, internal]

  - id: coders-take-notes
    roles: [coder]
    operations: [write, update, delete]
    scopes: [private, team]
    classifications: [public, internal]
    kinds: [episodic, semantic]
    sources: [model_summary]
    retention_days: 90

  - id: coders-scribble
    roles: [coder]
    operations: [write, update, delete]
    scopes: [private]
    classifications: [public, internal]
    kinds: [working]
    sources: [model_summary]
    retention_days: 0.5
    audit_level: none

  - id: ci-reports-results
    agents: [ci-runner]
    operations: [write]
    scopes: [team]
    classifications: [internal]
    kinds: [episodic]
    sources: [verified_tool]
    retention_days: 30

  - id: maintainers-set-procedures
    roles: [maintainer]
    operations: [write, update, delete, generalize]
    classifications: [public, internal]
    kinds: [procedural]
    sources: [user]

  - id: sandbox-changes-nothing-shared   # so a planted instruction cannot spread
    effect: deny
    roles: [sandboxed]
    operations: [write, update, delete]
    scopes: [team, organization]

  - id: maintainers-manage
    roles: [maintainer]
    operations: [manage, audit, review]

pii:
  SECRET: {action: reject}
  PERSON: {allow: [Jenkins, Django, Kafka]}
