# A stand-in for the vSphere CSI driver's CRD, with the fields that cleaning up depends on.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cnsvolumeoperationrequests.cns.vmware.com
spec:
  group: cns.vmware.com
  scope: Namespaced
  names: {kind: CnsVolumeOperationRequest, plural: cnsvolumeoperationrequests}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [name]
              properties:
                name: {type: string}
            status:
              type: object
              properties:
                volumeID: {type: string}
                snapshotID: {type: string}
                capacity: {type: integer}
                errorCount: {type: integer}
                quotaDetails:
                  type: object
                  properties:
                    reserved: {x-kubernetes-int-or-string: true}
                    namespace: {type: string}
                    storageClassName: {type: string}
                firstOperationDetails: &task
                  type: object
                  required: [taskId, taskInvocationTimestamp]
                  properties:
                    taskId: {type: string}
                    opId: {type: string}
                    taskInvocationTimestamp: {type: string, format: date-time}
                    taskStatus: {type: string}
                    error: {type: string}
                    vCenterServer: {type: string}
                latestOperationDetails: {type: array, items: *task}
