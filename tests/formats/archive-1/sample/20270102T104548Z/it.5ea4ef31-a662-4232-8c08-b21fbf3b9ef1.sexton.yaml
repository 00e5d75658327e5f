format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.481610743Z'
resource: 'runs'
object:
  apiVersion: 'group-67.example.test/v1'
  kind: 'Run'
  metadata:
    creationTimestamp: '2027-01-02T10:45:48Z'
    generation: 1
    managedFields:
    - apiVersion: 'group-67.example.test/v1'
      fieldsType: 'FieldsV1'
      fieldsV1:
        "f:spec":
          ".": {}
          "f:a: b\n": {}
          "f:big": {}
          "f:deep": {}
          "f:small": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:48Z'
    - apiVersion: 'group-67.example.test/v1'
      fieldsType: 'FieldsV1'
      fieldsV1:
        "f:status":
          ".": {}
          "f:phase": {}
      manager: 'unknown'
      operation: 'Update'
      subresource: 'status'
      time: '2027-01-02T10:45:48Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '324'
    uid: '5ea4ef31-a662-4232-8c08-b21fbf3b9ef1'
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
