// What an audit entry did and how it ended, in words.

import { badge } from "../lib/ui.js";
import { sentence } from "../lib/words.js";

// Only those whose own name would not do.
const ACTIONS = {
  recall: "Search memories",
  remember: "Add a memory",
  remember_batch: "Add memories",
  get: "Open a memory",
  update: "Change a memory",
  edit: "Edit a shared memory",
  forget: "Delete a memory",
  versions: "Open a memory with its versions",
  roll_back: "Roll a memory back",
  archive: "Archive a memory",
  restore: "Restore a memory from the archive",
  resolve_conflict: "Settle a conflict",
  give_feedback: "Rate a memory",
  approve: "Approve a memory",
  reject: "Reject a memory",
  list_reviews: "Read the review queue",
  graph: "Read the fact graph",
  map_memories: "Read the map of memories",
  context: "Gather memories for a prompt",
  blackboard: "Read a task's shared notes",
  record_run: "Record a skill's run",
  tool_stats: "Read how tools were used",
  save_state: "Save an agent's state",
  load_state: "Load an agent's state",
  delete_state: "Delete an agent's state",
  redact: "Try the detector on a text",
  reveal: "Reveal real values",
  redetect: "Look for personal data again",
  reembed: "Index memories again",
  housekeeping: "Read the state of upkeep",
  switch_housekeeping: "Switch upkeep on or off",
  sweep_expired: "Destroy expired memories",
  register: "Register a person",
  find_subjects: "Find a person",
  subject_overview: "Open a person's page",
  subject_memories: "Read a person's memories",
  list_identifiers: "Read what a person is known by",
  change_identifiers: "Change what a person is known by",
  list_readers: "See who read a person's data",
  rectify: "Correct a person's data",
  erase: "Erase a person",
  export: "Export a person's data",
  get_erasure: "Open a receipt",
  get_request: "Open a request",
  show_own: "See own data",
  forget_own: "Delete an own memory",
  whoami: "Check own rights",
  mint_token: "Issue a pass for one person",
  create_key: "Issue a key",
  show_policy: "Read the policy",
  policy_history: "Read the policy's history",
  policy_matrix: "See who may do what",
  who_can: "See who may do a thing",
  policy_schema: "Read the policy's format",
  check_policy: "Check a policy",
  diff_policy: "Compare policies",
  replay_policy: "Try a draft on past requests",
  run_policy_cases: "Test a policy",
  explain_request: "Ask what the policy would decide",
  explain_entry: "Explain an audit entry",
  read_audit: "Read the audit log",
  audit_activity: "Read the audit chart",
  export_audit: "Download the audit log",
  verify_audit: "Verify the audit log",
  audit_checkpoint: "Take a checkpoint",
  audit_key: "Read the public key",
  prove_inclusion: "Prove that an entry is in the log",
  prove_consistency: "Prove that the log only grew",
};
const PREVIEWS = {
  apply_policy: "Preview a change of the policy",
  roll_back_policy: "Preview a rollback of the policy",
};

export const OUTCOMES = { allowed: "Allowed", denied: "Denied", failed: "Could not be done" };
const TONES = { allowed: "good", denied: "bad", failed: "" };

export const verdictOf = ({ outcome }) => badge(OUTCOMES[outcome], TONES[outcome]);

export function actionOf({ operation, action, facts }) {
  if (operation === "reveal") return ACTIONS.reveal;
  if (operation === "authenticate") return "Use a key that no longer works";
  if (action in PREVIEWS && facts.applied === false) return PREVIEWS[action];
  return (ACTIONS[action] ?? sentence(action)) + (facts.dry_run ? " (preview)" : "");
}
