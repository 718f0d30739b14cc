version: 1
at: 2026-03-02T10:00:00-05:00
cases:
  - name: the front desk sees a patient's phone number by day
    roles: [front-desk]
    operation: reveal
    classification: confidential
    source: user
    expect: allow

  - name: and not at night
    roles: [front-desk]
    operation: reveal
    at: 2026-03-02T23:30:00-05:00
    expect: deny

  - name: the front desk sees no notes, even with a second role
    roles: [front-desk, clinician]
    operation: [read, search, search_all, reveal]
    classification: restricted
    expect: deny
    rule: front-desk-sees-no-notes

  - name: a look at a note is logged with its text
    roles: [clinician]
    operation: read
    scope: team
    classification: restricted
    expect: allow
    audit_level: content

  - name: the mailroom files a letter as external
    roles: [mailroom]
    operation: write
    scope: team
    source: external
    expect: allow

  - name: and cannot pass it off as anything else
    roles: [mailroom]
    operation: write
    source: [user, verified_tool, model_summary]
    expect: deny

  - name: a search across patients needs a reason
    roles: [clinician]
    operation: search_all
    scope: team
    expect: allow
    needs_justification: true

  - name: a draft goes after 30 days
    roles: [scribe]
    operation: write
    scope: team
    classification: restricted
    source: model_summary
    expect: allow
    retention_days: 30

  - name: the scribe reads nothing back
    roles: [scribe]
    operation: [read, search, reveal]
    expect: deny

  - name: no newsletter before the patient agrees
    roles: [outreach]
    operation: [read, search]
    expect: deny

  - name: with consent, outreach sees preferences
    roles: [outreach]
    operation: search
    classification: internal
    choices: {newsletter: true}
    expect: allow

  - name: a patient who opts out of memory gets no new notes
    roles: [clinician]
    operation: write
    kind: [episodic, semantic]
    choices: {memory: false}
    expect: deny

  - name: the portal shows a patient their own
    roles: [portal]
    operation: export
    expect: allow

  - name: the officer gives a reason
    roles: [privacy-officer]
    operation: [erase, export]
    expect: allow
    needs_justification: true

  - name: an admin manages
    roles: [admin]
    operation: manage
    expect: allow
