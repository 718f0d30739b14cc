# The starter policy. Edit a copy, then run `memwarden policy check FILE` and `memwarden policy apply FILE`.
#
# A request is denied unless a rule allows it, and any rule with `effect: deny` wins.
# An omitted list (scopes, classifications, kinds, sources) means all.
# A rule never widens a scope: private stays the writer's, and team stays that team's.
version: 1

roles:
  agent: {}                      # remembers and recalls, and sees tokens in place of personal data
  support: {inherits: [agent]}   # may also see the values behind the tokens
  trusted: {}                    # a back end that you control
  compliance: {}                 # answers people's requests, and cannot change the policy
  admin: {}                      # changes the policy and issues credentials, and cannot read memories

rules:
  - id: agent-reads
    roles: [agent]
    operations: [read, search]
    classifications: [public, internal, confidential]

  - id: agent-writes
    roles: [agent]
    operations: [write]
    scopes: [private, team]
    classifications: [public, internal, confidential]
    sources: [user, model_summary, external]   # so a model cannot label its own guess verified_tool

  - id: agent-edits                  # an update also needs `write` on its result
    roles: [agent]
    operations: [update, delete]
    scopes: [private, team]
    classifications: [public, internal, confidential]

  - id: support-reveals
    roles: [support]
    operations: [reveal]
    classifications: [public, internal, confidential]

  - id: trusted-uses-all-memories    # but not search_all: no starter role searches across people
    roles: [trusted]
    operations: [read, search, write, update, delete, reveal, generalize]

  - id: compliance-oversees
    roles: [compliance]
    operations: [erase, export, hold, review, audit, audit_detail]

  - id: admin-manages                # an admin can issue any credential; the audit log shows it
    roles: [admin]
    operations: [manage, audit]

# A memory on one of these topics gets at least this classification. `action: reject` refuses it.
sensitive:
  health: {classification: confidential}
  religion: {classification: confidential}
  politics: {classification: confidential}
  union: {classification: confidential}
  sexuality: {classification: confidential}
  ethnicity: {classification: confidential}
  criminal: {classification: confidential}

# Detected values become tokens, except that SECRET is dropped. To change that, or to add a type:
# pii:
#   CARD: {action: reject}           # tokenize, drop, reject or keep
#   PERSON: {allow: [Jenkins]}       # not a person here
#   EMPLOYEE_ID: {pattern: 'EMP-\d{6}', classification: confidential}
