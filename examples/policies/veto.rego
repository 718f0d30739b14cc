# An OPA veto for memwarden. It is asked only about requests that the YAML policy allows.
package memwarden

default allow := false

allow if count(objections) == 0

objections contains "contractors see nothing above internal" if {
	"contractors" in input.principal.teams
	input.memory.classification in {"confidential", "restricted"}
}

objections contains "no exports at the weekend" if {
	input.operation == "export"
	time.weekday(time.parse_rfc3339_ns(input.time)) in {"Saturday", "Sunday"}
}

# Another system can keep this list current: PUT /v1/data/suspended
objections contains "the principal is suspended" if input.principal.name in data.suspended
