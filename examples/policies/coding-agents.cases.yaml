version: 1
cases:
  - name: a coder recalls procedures
    roles: [coder]
    operation: search
    classification: internal
    kind: procedural
    expect: allow

  - name: but writes none
    roles: [coder]
    operation: [write, update, delete]
    kind: procedural
    expect: deny

  - name: a coder shares a note for 90 days
    roles: [coder]
    operation: write
    scope: team
    classification: internal
    kind: semantic
    source: model_summary
    expect: allow
    retention_days: 90

  - name: a sandboxed coder has a scratch pad
    roles: [sandboxed]
    operation: write
    scope: private
    classification: internal
    kind: working
    source: model_summary
    expect: allow
    audit_level: none

  - name: and shares nothing
    roles: [sandboxed]
    operation: write
    scope: [team, organization]
    expect: deny

  - name: CI reports results
    agent: ci-runner
    operation: write
    scope: team
    classification: internal
    kind: episodic
    source: verified_tool
    expect: allow

  - name: a maintainer sets a procedure
    roles: [maintainer]
    operation: write
    classification: internal
    kind: procedural
    source: user
    expect: allow

  - name: a maintainer manages
    roles: [maintainer]
    operation: manage
    expect: allow
