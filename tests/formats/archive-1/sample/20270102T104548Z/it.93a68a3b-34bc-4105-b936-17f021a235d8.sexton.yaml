format: 1
job: 'sample'
rule: 'rule'
run: '20270102T104548Z'
archivedAt: '2027-01-02T10:45:48.454386688Z'
resource: 'configmaps'
object:
  apiVersion: 'v1'
  binaryData:
    raw: 'AP/+gA=='
  data:
    "-": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    ".inf": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    "0123": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    "1e3": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    k0: 'yes'
    k1: 'No'
    k10: '12:30:45'
    k11: '2027-01-02'
    k12: "a\nb\n"
    k13: "a\n\n\n"
    k14: "\n  b"
    k15: 'a  '
    k16: "a \n b "
    k17: "a\r\nb"
    k18: "\ttab"
    k19: '# no'
    k2: '0123'
    k20: 'a: b'
    k21: '- a'
    k22: '---'
    k23: '*a'
    k24: '!!str'
    k25: "it's \"so\" \\n"
    k26: 'Grüße 世界 🪦'
    k27: "\0\e\x7F"
    k28: "\N \L\P\uFEFF\uFFFE"
    k29: '${params.x}'
    k3: '0x1F'
    k30: '<<'
    k4: '1e3'
    k5: '1_000'
    k6: '~'
    k7: 'null'
    k8: ''
    k9: ' '
    "null": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    "true": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
    "yes": 'a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line a  long line '
  kind: 'ConfigMap'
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
        "f:binaryData":
          ".": {}
          "f:raw": {}
        "f:data":
          ".": {}
          "f:-": {}
          "f:.inf": {}
          "f:0123": {}
          "f:1e3": {}
          "f:k0": {}
          "f:k1": {}
          "f:k10": {}
          "f:k11": {}
          "f:k12": {}
          "f:k13": {}
          "f:k14": {}
          "f:k15": {}
          "f:k16": {}
          "f:k17": {}
          "f:k18": {}
          "f:k19": {}
          "f:k2": {}
          "f:k20": {}
          "f:k21": {}
          "f:k22": {}
          "f:k23": {}
          "f:k24": {}
          "f:k25": {}
          "f:k26": {}
          "f:k27": {}
          "f:k28": {}
          "f:k29": {}
          "f:k3": {}
          "f:k30": {}
          "f:k4": {}
          "f:k5": {}
          "f:k6": {}
          "f:k7": {}
          "f:k8": {}
          "f:k9": {}
          "f:null": {}
          "f:true": {}
          "f:yes": {}
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:note": {}
          "f:labels":
            ".": {}
            "f:app": {}
      manager: 'unknown'
      operation: 'Update'
      time: '2027-01-02T10:45:44Z'
    name: 'it'
    namespace: 'test-53'
    resourceVersion: '271'
    uid: '93a68a3b-34bc-4105-b936-17f021a235d8'
