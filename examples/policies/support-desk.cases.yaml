version: 1
at: 2026-03-02T10:00:00+01:00   # a Monday morning in Berlin
cases:
  - name: a bot recalls what is not restricted
    roles: [bot]
    operation: [read, search]
    classification: [public, internal, confidential]
    expect: allow

  - name: a bot's notes go after a year
    roles: [bot]
    operation: write
    scope: team
    classification: internal
    source: user
    expect: allow
    retention_days: 365

  - name: a bot cannot pass its words off as a tool's
    roles: [bot]
    operation: write
    source: verified_tool
    expect: deny

  - name: the billing bot can
    agent: billing-bot
    operation: write
    scope: team
    classification: confidential
    source: verified_tool
    expect: allow
    rule: billing-records-facts

  - name: support reveals in office hours
    roles: [support]
    operation: reveal
    classification: confidential
    expect: allow

  - name: but not at six in the evening, summer time
    roles: [support]
    operation: reveal
    at: 2026-07-06T16:00:00Z
    expect: deny

  - name: a lead gives a reason for restricted values
    roles: [lead]
    operation: reveal
    classification: restricted
    expect: allow
    needs_justification: true
    audit_level: content

  - name: a trainee reveals nothing, whatever else they are
    roles: [trainee, lead]
    operation: reveal
    expect: deny
    rule: trainees-see-only-tokens

  - name: compliance erases
    roles: [compliance]
    operation: erase
    expect: allow

  - name: an admin manages
    roles: [admin]
    operation: manage
    expect: allow

  - name: an admin reads no memory
    roles: [admin]
    operation: [read, search, search_all, reveal]
    expect: deny
