const plural = (n, word) => `${n.toLocaleString("en")} ${word}${n === 1 ? "" : "s"}`;
const COUNTED = { image: "张图片", video: "个视频", recording: "段录音", text: "条文本", item: "项内容" };
const zh = (n, kind) => `${n.toLocaleString("zh")} ${COUNTED[kind]}`;

// English, then Chinese.
const STRINGS = {
  query: ["Search text", "搜索文字"],
  hint: ["A scene, a name, a place or a year; or drop a photo", "场景、名称、地点或年份，也可拖入图片"],
  shortHint: ["Describe a photo", "描述一张照片"],
  refine: ["Add words to the picture", "为图片补充文字"],
  search: ["Search", "搜索"],
  choosePicture: ["Search with a picture", "用图片搜索"],
  queryPicture: ["The picture that you search with", "用于搜索的图片"],
  removePicture: ["Remove the picture", "移除图片"],
  drop: ["Drop the picture to search with it", "松开即可用这张图片搜索"],
  language: ["切换到中文", "Switch to English"],
  otherLanguage: ["中", "EN"],
  theme: ["Light or dark", "浅色或深色"],

  filters: ["Filters", "筛选"],
  add: ["More of", "更像"],
  subtract: ["Less of", "更不像"],
  folder: ["Folder", "文件夹"],
  place: ["Place", "地点"],
  keyword: ["Keyword", "关键词"],
  since: ["Taken since", "拍摄日期起"],
  until: ["Taken until", "拍摄日期止"],
  label: ["Label", "标签"],
  where: ["Test of a field", "字段条件"],
  group_by: ["One for each", "按字段分组"],
  min_score: ["Minimum score", "最低得分"],
  badScore: ["The minimum score must be a number from -1 to 1, such as 0.1.", "最低得分必须是 -1 到 1 之间的数，如 0.1。"],
  mode: ["Ranking", "排序方式"],
  best: ["Best", "最佳"],
  scene: ["Without names and words", "不匹配名称和文字"],
  hamming: ["Codes alone", "仅按哈希码"],
  clear: ["Clear", "清除"],
  apply: ["Apply", "应用"],

  remove: ["Remove", "移除"],
  understood: ["What the search understood", "搜索的理解"],
  takeLiterally: [(words) => `Remove, and search for “${words}” as plain words`, (words) => `移除，并按字面搜索“${words}”`],
  literally: [(words) => `“${words}” as plain words`, (words) => `按字面：“${words}”`],
  readAgain: [(words) => `Let the search interpret “${words}” again`, (words) => `让搜索重新理解“${words}”`],

  all: ["All", "全部"],
  images: ["Images", "图片"],
  videos: ["Videos", "视频"],
  recordings: ["Recordings", "录音"],
  texts: ["Texts", "文本"],
  compare: ["Side by side", "并排对比"],
  newest: ["Recently added", "最近添加"],
  counted: [plural, zh],
  browse: ["Browse", "浏览"],
  folders: ["Folders", "文件夹"],
  places: ["Places", "地点"],
  keywords: ["Keywords", "关键词"],
  showAll: ["More…", "更多…"],
  years: ["Jump to a year", "跳到某一年"],
  undated: ["No date", "没有日期"],
  suggestions: ["Suggestions", "建议"],
  noneHas: [(what) => `No item has ${what}.`, (what) => `没有内容符合：${what}。`],
  noSuchCollection: [(name) => `No collection here is called ${name}.`, (name) => `这里没有名为 ${name} 的图库。`],
  backToStart: ["Show what is here", "查看现有内容"],
  marksKey: [
    "The query is an indexed item. A result is marked right if it is its partner, or shares a label with it.",
    "查询是已索引的内容。与它配对或有相同标签的结果标为正确。",
  ],
  bitsApart: [(n) => `${plural(n, "bit")}`, (n) => `${n} 位`],
  offline: ["Offline", "离线"],

  choose: [(name) => `Choose ${name}`, (name) => `选择 ${name}`],
  chosen: [(n) => `${n} chosen`, (n) => `已选 ${n} 项`],
  tooMany: [(n) => `Choose ${n} at most`, (n) => `最多选择 ${n} 项`],
  deselect: ["Deselect", "取消选择"],
  download: ["Download", "下载"],

  welcome: ["Start with a folder of photos", "从一个照片文件夹开始"],
  welcomeHint: [
    "Your files stay where they are, and are never changed. You can search while they are indexed.",
    "文件留在原处，不会被修改。索引期间就可以搜索。",
  ],
  addFolder: ["Add a folder", "添加文件夹"],
  folderPath: ["The folder’s path, on the machine that serves this page", "文件夹路径（运行此服务的电脑上）"],
  withvideos: ["Videos too", "包括视频"],
  withwriting: ["Read the writing in pictures", "识别图片中的文字"],
  withspeech: ["Transcribe speech", "识别语音"],
  index: ["Index it", "开始索引"],
  runThis: [(command) => `Nothing is here yet. On the server, run: ${command} FOLDER`, (command) => `还没有内容。请在服务器上运行：${command} 文件夹`],
  preparing: [
    (folder) => `Looking through ${folder}. The very first run also downloads the model (1.5 GB).`,
    (folder) => `正在查看 ${folder}。首次运行还需下载模型（1.5 GB）。`,
  ],
  soon: ["The first photos will appear, and can be searched, in a moment.", "第一批照片很快就会出现，随即可以搜索。"],
  step: [(what, done, total) => `${what}: ${done} of ${total}`, (what, done, total) => `${what}：${done} / ${total}`],
  timeLeft: [(time) => `${time} left`, (time) => `剩余 ${time}`],
  waiting: [(n) => `${plural(n, "file")} waiting to be indexed`, (n) => `${n} 个文件等待索引`],

  showNew: ["Show what is new", "显示新内容"],

  signIn: ["Sign in", "登录"],
  token: ["This server’s token", "此服务器的令牌"],
  tokenHint: [
    "If you chose no token, open the link that hxman serve printed when it started.",
    "如果没有设置令牌，请打开 hxman serve 启动时输出的链接。",
  ],
  wrongToken: ["That is not the token.", "令牌不正确。"],
  refused: [(status) => `The server refused the request (${status})`, (status) => `服务器拒绝了请求 ${status}`],
  serverFault: [(status) => `The server cannot do this now (${status})`, (status) => `服务器暂时无法完成 ${status}`],
  loading: ["Searching…", "正在搜索…"],
  uploading: ["Reading the picture…", "正在读取图片…"],
  searched: [
    (n, kind, ms) => `Searched ${plural(n, kind)} in ${ms} ms`,
    (n, kind, ms) => `已搜索 ${zh(n, kind)}，用时 ${ms} 毫秒`,
  ],
  model: [(name, bits) => `${name}, ${bits} bits`, (name, bits) => `${name}，${bits} 位`],
  untrained: ["untrained", "未训练"],
  rightOf: [(n, of) => `${n} of the first ${of} right`, (n, of) => `前 ${of} 个中 ${n} 个正确`],
  right: ["Right", "正确"],
  wrong: ["Wrong", "错误"],
  near: ["Near", "相近"],
  nearKey: ["Its number is one character off the one that you asked for.", "它的号码与你搜索的相差一个字符。"],
  weaker: ["Weaker matches", "相关性较弱的结果"],
  noMatch: ["Nothing fits. Only weak matches follow.", "没有符合的结果，以下只是较弱的匹配。"],
  nothingFits: ["Nothing fits.", "没有符合的结果。"],
  unjudged: ["ranked, but weak matches are not marked", "仅排序，不标出弱匹配"],
  nothingPasses: ["Nothing passes these filters.", "没有符合筛选条件的内容。"],
  noneYet: [
    (kind, command) => `No ${kind}s yet. Add some with: ${command} SOURCE`,
    (kind, command) => `还没有${COUNTED[kind].slice(1)}。可这样添加：${command} 来源`,
  ],
  more: ["Show more", "显示更多"],
  retry: ["Try again", "重试"],
  failed: ["That did not work.", "操作未成功。"],
  unreachable: ["The server does not answer. Is it still running?", "服务器没有响应，它还在运行吗？"],
  tooLarge: [(mb) => `The picture is over ${mb} MB.`, (mb) => `图片超过 ${mb} MB。`],
  unavailable: ["The file cannot be read now", "暂时无法读取此文件"],
  skipped: [(n) => `${plural(n, "file")} not indexed`, (n) => `${n} 个文件未能索引`],
  skippedTitle: ["Files that could not be indexed", "未能索引的文件"],
  andMore: [(n, command) => `And ${n} more: see ${command}`, (n, command) => `另有 ${n} 个，见 ${command}`],

  details: ["Details", "详情"],
  close: ["Close", "关闭"],
  previous: ["Previous", "上一个"],
  next: ["Next", "下一个"],
  moreLikeThis: ["More like this", "查找相似内容"],
  findTexts: ["Find texts", "查找文本"],
  findImages: ["Find images", "查找图片"],
  path: ["Path", "路径"],
  copyPath: ["Copy the path", "复制路径"],
  copied: ["Copied", "已复制"],
  key: ["Key", "键"],
  camera: ["Camera", "相机"],
  length: ["Length", "时长"],
  moment: ["Moment", "时间点"],
  collection: ["Collection", "图库"],
  distance: ["Distance", "距离"],
  driveAway: ["Its drive is away. This is a small copy.", "所在的磁盘已离线，这里显示的是缩略图。"],
  fileChanged: [
    "The file has changed since it was indexed; index it again. This is a small copy of what it was.",
    "文件在索引后已被更改，请重新索引。这里显示的是原来的缩略图。",
  ],
  notIndexedYet: ["The file can be opened once it has been indexed.", "文件完成索引后才能打开。"],
  fileGone: ["The file has gone, or cannot be read. This is a small copy.", "文件已不存在或无法读取，这里显示的是缩略图。"],
  cannotPlay: ["This browser cannot play the file. Download it to play it.", "此浏览器无法播放该文件，请下载后播放。"],
  noOriginals: ["This server gives no originals, so it cannot be played here.", "此服务器不提供原文件，因此无法在此播放。"],
  taken: ["Taken", "拍摄时间"],
  score: ["Score", "得分"],
  matched: ["Matched", "匹配"],
  labels: ["Labels", "标签"],
  captions: ["Captions", "描述"],
  why: ["Why this result", "为什么是这个结果"],
  differing: [(n, of) => `${n} of ${of} bits differ`, (n, of) => `${of} 位中有 ${n} 位不同`],
  bitsKey: [
    "In each strip the query's code is above, and this result's below. Differing bits are orange and underlined.",
    "每条中上方是查询的哈希码，下方是此结果的哈希码。不同的位以橙色和下划线标出。",
  ],
  queryAttention: ["Attention on the query", "对查询的注意力"],
  itemAttention: ["Attention on this result", "对此结果的注意力"],
  heatMap: ["Brighter regions weigh more", "越亮的区域权重越高"],
  attentionRange: [
    (least, most) => `From ${least} to ${most} times an even share`,
    (least, most) => `为平均权重的 ${least} 至 ${most} 倍`,
  ],
};

const preferred = navigator.language.startsWith("zh") ? "zh" : "en";
let language = localStorage.getItem("language") ?? preferred;

export function t(key, ...values) {
  const string = STRINGS[key][language === "zh" ? 1 : 0];
  return typeof string === "function" ? string(...values) : string;
}

export const currentLanguage = () => language;

export const number = (n) => n.toLocaleString(language);

export const monthName = (month) =>
  new Date(`${month}-15`).toLocaleDateString(language, { year: "numeric", month: "long" });

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (n) => String(n).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(rest)}`;
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
}

export function translatePage() {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  for (const element of document.querySelectorAll("[data-text], [data-label], [data-alt]")) {
    const { text, label, alt } = element.dataset;
    if (text) element.textContent = t(text);
    if (label) element.ariaLabel = t(label);
    if (label && element.matches("button")) element.title = t(label);
    if (alt) element.alt = t(alt);
  }
}
