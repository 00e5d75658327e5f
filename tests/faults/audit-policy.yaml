apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: None
    userGroups: ["system:masters"]
  # Answers show each version of an object, and the uid that a delete took.
  - level: RequestResponse
    verbs: [create, update, patch, delete]
  - level: Metadata
