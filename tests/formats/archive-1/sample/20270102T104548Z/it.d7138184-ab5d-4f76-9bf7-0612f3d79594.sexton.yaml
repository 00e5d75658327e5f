format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.469279471Z'
resource: 'deployments'
object:
  apiVersion: 'apps/v1'
  kind: 'Deployment'
  metadata:
    annotations:
      note: '0123'
    creationTimestamp: '2027-01-02T10:45:44Z'
    generation: 1
    labels:
      app: 'true'
    managedFields:
    - apiVersion: 'apps/v1'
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
          "f:progressDeadlineSeconds": {}
          "f:replicas": {}
          "f:revisionHistoryLimit": {}
          "f:selector": {}
          "f:strategy":
            "f:rollingUpdate":
              ".": {}
              "f:maxSurge": {}
              "f:maxUnavailable": {}
            "f:type": {}
          "f:template":
            "f:metadata":
              "f:labels":
                ".": {}
                "f:app": {}
            "f:spec":
              "f:containers":
                "k:{\"name\":\"c\"}":
                  ".": {}
                  "f:image": {}
                  "f:imagePullPolicy": {}
                  "f:name": {}
                  "f:resources": {}
                  "f:terminationMessagePath": {}
                  "f:terminationMessagePolicy": {}
              "f:dnsPolicy": {}
              "f:restartPolicy": {}
              "f:schedulerName": {}
              "f:securityContext": {}
              "f:terminationGracePeriodSeconds": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:44Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '275'
    uid: 'd7138184-ab5d-4f76-9bf7-0612f3d79594'
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: 'true'
    strategy:
      rollingUpdate:
        maxSurge: '25%'
        maxUnavailable: '25%'
      type: 'RollingUpdate'
    template:
      metadata:
        labels:
          app: 'true'
      spec:
        containers:
        - image: 'example.test/c'
          imagePullPolicy: 'Always'
          name: 'c'
          resources: {}
          terminationMessagePath: '/dev/termination-log'
          terminationMessagePolicy: 'File'
        dnsPolicy: 'ClusterFirst'
        restartPolicy: 'Always'
        schedulerName: 'default-scheduler'
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
