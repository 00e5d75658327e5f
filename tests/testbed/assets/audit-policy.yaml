apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The testbed's own calls, and the API server's.
  - level: None
    userGroups: ["system:masters"]
  # Bodies show preconditions and Lease holders.
  - level: Request
    verbs: [create, update, patch, delete, deletecollection]
  - level: Metadata
