# A support desk: bots work on tokens, people see the values during office hours, and nobody keeps card numbers.
version: 1

roles:
  bot: {}
  support: {inherits: [bot]}
  lead: {inherits: [support]}
  trainee: {inherits: [support]}
  compliance: {}
  admin: {}

rules:
  - id: desk-recalls
    roles: [bot]
    operations: [read, search]
    classifications: [public, internal, confidential]

  - id: desk-remembers
    roles: [bot]
    operations: [write, update]
    scopes: [private, team]
    classifications: [public, internal, confidential]
    sources: [user, model_summary]
    retention_days: 365

  - id: billing-records-facts
    agents: [billing-bot]
    operations: [write]
    scopes: [team]
    classifications: [internal, confidential]
    sources: [verified_tool]
    retention_days: 730

  - id: support-reveals-in-office-hours
    roles: [support]
    operations: [reveal]
    classifications: [public, internal, confidential]
    access_hours: "* 9-17 * * mon-fri"
    timezone: Europe/Berlin

  - id: lead-reveals-with-a-reason
    roles: [lead]
    operations: [read, reveal]
    classifications: [restricted]
    require_justification: true
    audit_level: content

  - id: trainees-see-only-tokens
    effect: deny
    roles: [trainee]
    operations: [reveal]

  - id: compliance-oversees
    roles: [compliance]
    operations: [erase, export, hold, review, audit, audit_detail]

  - id: admin-manages
    roles: [admin]
    operations: [manage, audit]

pii:
  CARD: {action: reject}
  LOYALTY_ID: {pattern: '\bLY-\d{8}\b'}
