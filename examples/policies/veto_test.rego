package memwarden_test

import data.memwarden

request(teams, classification) := {
	"principal": {"name": "helper", "roles": ["agent"], "teams": teams},
	"operation": "search",
	"time": "2026-03-02T09:00:00Z",
	"memory": {"scope": "team", "classification": classification, "kind": "episodic", "source": "user"},
}

export(at) := {"principal": {"name": "officer", "roles": ["compliance"], "teams": []}, "operation": "export", "time": at}

test_staff_see_confidential if memwarden.allow with input as request(["desk"], "confidential")

test_contractors_see_internal if memwarden.allow with input as request(["contractors"], "internal")

test_contractors_do_not_see_confidential if {
	not memwarden.allow with input as request(["desk", "contractors"], "confidential")
}

test_exports_wait_for_monday if {
	not memwarden.allow with input as export("2026-03-01T09:00:00Z")
	memwarden.allow with input as export("2026-03-02T09:00:00Z")
}

test_the_suspended_get_nothing if {
	not memwarden.allow with input as request([], "public") with data.suspended as ["helper"]
}
