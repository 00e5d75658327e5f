# A small stand-in for OpenShift's ControllerManager CRD: only the field that force-detach reads.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllermanagers.config.openshift.io
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: controllermanagers, singular: controllermanager, kind: ControllerManager}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                forceDetachOnTimeout: {type: string, enum: [Enabled, Disabled], default: Enabled}
