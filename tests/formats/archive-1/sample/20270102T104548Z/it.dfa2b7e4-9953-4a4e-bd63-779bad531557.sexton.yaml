format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.478766919Z'
resource: 'notes'
object:
  apiVersion: 'group-58.example.test/v1'
  kind: 'Note'
  metadata:
    creationTimestamp: '2027-01-02T10:45:46Z'
    generation: 1
    managedFields:
    - apiVersion: 'group-58.example.test/v1'
      fieldsType: 'FieldsV1'
      fieldsV1:
        "f:spec":
          ".": {}
          "f:a: b\n": {}
          "f:big": {}
          "f:deep": {}
          "f:small": {}
        "f:status":
          ".": {}
          "f:phase": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:46Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '299'
    uid: 'dfa2b7e4-9953-4a4e-bd63-779bad531557'
  spec:
    "a: b\n": 0
    big: 9223372036854775807
    deep:
    - []
    - {}
    - - "": false
        "<<":
          a: 1
    small: 1.5e-9
  status:
    phase: 'Done'
