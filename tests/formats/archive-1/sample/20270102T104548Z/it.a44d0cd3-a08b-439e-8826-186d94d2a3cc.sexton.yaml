format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.456129919Z'
resource: 'secrets'
object:
  apiVersion: 'v1'
  data:
    key: 'AP8K'
  kind: 'Secret'
  metadata:
    annotations:
      note: '0123'
    creationTimestamp: '2027-01-02T10:45:44Z'
    labels:
      app: 'true'
    managedFields:
    - apiVersion: 'v1'
      fieldsType: 'FieldsV1'
      fieldsV1:
        "f:data":
          ".": {}
          "f:key": {}
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:note": {}
          "f:labels":
            ".": {}
            "f:app": {}
        "f:type": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:44Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '272'
    uid: 'a44d0cd3-a08b-439e-8826-186d94d2a3cc'
  type: 'example.test/own'
