apiVersion: v1
data:
  format: "1"
  job.capped: '{"absentSince":null,"answeredTrigger":null,"caps":{"once":{"1839600000":1}},"isStopped":false,"lastSlot":null,"objects":{},"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T10:45:43.905036495Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T10:45:43.955268744Z","nextRun":null,"tally":{"act":{"":0},"skip":{"":0}}},"unfinished":null,"watchedAt":null}'
  job.marked: '{"absentSince":null,"answeredTrigger":null,"caps":{},"isStopped":false,"lastSlot":null,"objects":{"5e30926a-9d9c-4388-8f66-75a458cc91f8":{"fired":["d5a8e3627eed"]}},"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T10:45:43.905211646Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T10:45:43.950787377Z","nextRun":null,"tally":{"report":{"warn":1}}},"unfinished":null,"watchedAt":null}'
  job.paused: '{"absentSince":null,"answeredTrigger":null,"caps":{},"isStopped":false,"lastSlot":null,"objects":{},"readiness":["Paused","paused
    until `sexton resume`"],"summary":{"activeSince":null,"backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T10:45:43.946155425Z","nextRun":null,"tally":{}},"unfinished":null,"watchedAt":null}'
  job.timed: '{"absentSince":null,"answeredTrigger":null,"caps":{},"isStopped":false,"lastSlot":null,"objects":{"31f56627-123a-4cc8-aabb-03ffa71e6aee":{"timers":{"ae23c7f0":"2027-01-02T10:45:43.955065711Z"}}},"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T10:45:43.905285176Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T10:45:43.955175475Z","nextRun":null,"tally":{"wait":{"":1}}},"unfinished":null,"watchedAt":"2027-01-02T10:45:43.955165260Z"}'
  pause.paused: "2027-01-02T10:45:44.116428006Z"
kind: ConfigMap
metadata:
  creationTimestamp: "2027-01-02T10:45:43Z"
  labels:
    app.kubernetes.io/name: sexton
    sexton.dev/keep: "true"
  name: sexton-state
  namespace: test-40
  resourceVersion: "265"
  uid: 7c643304-6328-4bf6-bac4-3074a9a73fd3
