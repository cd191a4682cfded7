// Starts the page.
//
// The daemon decides what is true and how it is worded (../views), and these scripts only lay that out.
//   lib/     the plumbing: elements, requests, addresses, dialogs
//   plots/   curves, charts and the overlay
//   pieces/  what several views share: the frame, the selection, rows, and the dialogs for commands
//   views/   a module for each address

import { keepInContact } from "./lib/contact.js";
import { startRouter } from "./lib/router.js";
import { startFrame } from "./pieces/frame.js";
import { activityView } from "./views/activity.js";
import { boxView } from "./views/box.js";
import { changesView } from "./views/changes.js";
import { curvesView } from "./views/curves.js";
import { exportView } from "./views/export.js";
import { findView } from "./views/find.js";
import { listView } from "./views/list.js";
import { liveView } from "./views/live.js";
import { partView } from "./views/part.js";
import { partRecordView } from "./views/part-record.js";
import { ratesView } from "./views/rates.js";
import { recordView } from "./views/record.js";
import { shiftView } from "./views/shift.js";
import { teachReportView, teachView } from "./views/teach.js";
import { teachCurvesView } from "./views/teach-curves.js";
import { trendsView } from "./views/trends.js";

// By the name in the address, as in #parts?station=op10. `section` is the link that is marked at the top.
const VIEWS = {
  live: { section: "live", open: liveView },
  alarms: { section: "alarms", open: (query) => listView("alarms", query) },
  parts: { section: "history", open: (query) => listView("parts", query) },
  records: { section: "history", open: (query) => listView("records", query) },
  trends: { section: "history", open: trendsView },
  curves: { section: "history", open: curvesView },
  export: { section: "history", open: exportView },
  find: { section: "history", open: findView },
  part: { section: "history", open: partView },
  record: { section: "history", open: recordView },
  "part-record": { section: "history", open: partRecordView },
  shift: { section: "reports", open: shiftView },
  changes: { section: "reports", open: changesView },
  rates: { section: "reports", open: ratesView },
  activity: { section: "reports", open: activityView },
  box: { section: "reports", open: boxView },
  teach: { section: "teach", open: teachView },
  "teach-curves": { section: "teach", open: teachCurvesView },
  "teach-report": { section: "teach", open: teachReportView },
};

startFrame();
startRouter(VIEWS, "live");
keepInContact();
