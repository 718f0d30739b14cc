# A clinic: clinical notes are restricted, the front desk never sees them, and every look at one is logged in full.
version: 1

roles:
  staff: {}
  front-desk: {inherits: [staff]}
  clinician: {inherits: [staff]}
  scribe: {description: A model that drafts notes during a visit}
  outreach: {description: An agent that sends newsletters and offers}
  portal: {description: The page on which a patient sees what is remembered}
  privacy-officer: {}
  mailroom: {description: An agent that files letters and e-mails from outside}
  admin: {}

purposes:
  care: {basis: contract, description: Appointments and treatment}
  newsletter: {basis: consent, description: News and offers from the clinic}

# A diagnosis is a clinical note, whatever its writer calls it. The front desk cannot store one.
sensitive:
  health: {classification: restricted}
  sexuality: {classification: restricted}
  religion: {classification: confidential}
  ethnicity: {classification: confidential}
  politics: {action: reject}
  union: {action: reject}

rules:
  - id: staff-keep-appointments
    roles: [staff]
    operations: [read, search, write, update, reveal]
    classifications: [public, internal, confidential]
    sources: [user, verified_tool]
    purpose: care

  - id: clinicians-use-notes
    roles: [clinician]
    operations: [read, search, write, update, reveal]
    scopes: [private, team]
    classifications: [restricted]
    audit_level: content
    purpose: care

  - id: clinicians-search-across-patients
    roles: [clinician]
    operations: [search_all]
    scopes: [team]
    require_justification: true
    purpose: care

  - id: scribe-drafts
    roles: [scribe]
    operations: [write]
    scopes: [team]
    classifications: [restricted]
    sources: [model_summary]
    retention_days: 30
    purpose: care

  - id: outreach-reads-preferences
    roles: [outreach]
    operations: [read, search]
    classifications: [public, internal]
    purpose: newsletter

  - id: patients-see-their-own   # the portal uses a token that is bound to the patient
    roles: [portal]
    operations: [export, erase]

  - id: mailroom-files-letters   # as `external`, so they reach a prompt only if it asks for them
    roles: [mailroom]
    operations: [write]
    scopes: [team]
    sources: [external]

  - id: front-desk-sees-no-notes
    effect: deny
    roles: [front-desk]
    operations: [read, search, search_all, reveal]
    classifications: [restricted]

  - id: front-desk-reveals-nothing-at-night
    effect: deny
    roles: [front-desk]
    operations: [reveal]
    access_hours: "* 20-23,0-6 * * *"
    timezone: America/New_York

  # `hold` also quarantines a writer. To tell the laboratory of erasures, add to memwarden.toml:
  #   [webhooks.laboratory]
  #   url = "https://lab.example/hooks"
  #   secret = "whsec_..."
  - id: officer-oversees
    roles: [privacy-officer]
    operations: [erase, export, hold, review, audit, audit_detail]
    require_justification: true

  - id: admin-manages
    roles: [admin]
    operations: [manage, audit]

pii:
  BIRTH_DATE: {classification: restricted}
  RECORD_NUMBER: {pattern: '\bMRN[- ]?\d{7}\b', classification: restricted}
  PERSON: {allow: [Parkinson, Alzheimer, Crohn]}
