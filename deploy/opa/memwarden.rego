# OPA can only narrow what the YAML policy allows. This starting point refuses suspended principals, which another
# system can list with PUT /v1/data/suspended.
package memwarden

default allow := false

allow if not suspended

suspended if input.principal.name in data.suspended
