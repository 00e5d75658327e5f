format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.459326008Z'
resource: 'services'
object:
  apiVersion: 'v1'
  kind: 'Service'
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
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:note": {}
          "f:labels":
            ".": {}
            "f:app": {}
        "f:spec":
          "f:internalTrafficPolicy": {}
          "f:ports":
            ".": {}
            "k:{\"port\":80,\"protocol\":\"TCP\"}":
              ".": {}
              "f:port": {}
              "f:protocol": {}
              "f:targetPort": {}
          "f:sessionAffinity": {}
          "f:type": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:44Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '274'
    uid: '42882141-ed24-4581-9f95-48227b8c5233'
  spec:
    clusterIP: '10.0.51.85'
    clusterIPs:
    - '10.0.51.85'
    internalTrafficPolicy: 'Cluster'
    ipFamilies:
    - 'IPv4'
    ipFamilyPolicy: 'SingleStack'
    ports:
    - port: 80
      protocol: 'TCP'
      targetPort: 'http'
    sessionAffinity: 'None'
    type: 'ClusterIP'
  status:
    loadBalancer: {}
