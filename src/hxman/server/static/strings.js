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
  albums: ["Albums and keywords", "相册与关键词"],
  marked: ["Marked", "标记"],
  favourite: ["Favourites", "收藏夹"],
  hidden: ["Hidden", "已隐藏"],
  subfoldersOf: [(name) => `Folders in ${name}`, (name) => `${name} 中的文件夹`],
  atLeast: [(name) => `${name} from`, (name) => `${name} 不低于`],
  atMost: [(name) => `${name} up to`, (name) => `${name} 不高于`],
  moreOptions: ["More options", "更多选项"],
  undatedLeftOut: [(n) => `Left out for having no date: ${plural(n, "item")}.`, (n) => `${n} 项内容没有日期，未包括在内。`],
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
  tooMany: [(n) => `A download takes ${n} at most`, (n) => `一次最多下载 ${n} 项`],
  deselect: ["Deselect", "取消选择"],
  download: ["Download", "下载"],
  selectAll: ["Select all", "全选"],
  filesMissing: [
    (n, of, first) => `${n} of ${of} could not be downloaded, since a drive is away or a file has gone: ${first}`,
    (n, of, first) => `${of} 项中有 ${n} 项无法下载，磁盘已离线或文件已不存在：${first}`,
  ],

  favour: ["Favourite", "收藏"],
  unfavour: ["Remove from favourites", "取消收藏"],
  hide: ["Hide", "隐藏"],
  unhide: ["Show again", "取消隐藏"],
  undo: ["Undo", "撤销"],
  changedItems: [(n) => `Changed ${plural(n, "item")}.`, (n) => `已修改 ${n} 项。`],
  hidItems: [(n) => `Hid ${plural(n, "item")}. Look under Hidden to get them back.`, (n) => `已隐藏 ${n} 项，可在“已隐藏”中找回。`],
  albumOrDate: ["Album or date…", "相册或日期…"],
  editItems: [(n) => `Change ${plural(n, "item")}`, (n) => `修改 ${n} 项`],
  addToAlbum: ["Add to this album or keyword", "加入此相册或关键词"],
  removeFromAlbum: ["Remove from this album or keyword", "移出此相册或关键词"],
  rightDate: ["The right date: a year, a month or a day", "正确的日期：年、月或日"],
  fileDate: ["Go back to the file’s own date", "恢复为文件自带的日期"],
  save: ["Save", "保存"],

  share: ["Share", "分享"],
  shareHint: [
    "The link shows what passes these filters, now and later. It shows nothing hidden, and no names of files or places.",
    "链接会显示现在及以后符合这些筛选条件的内容，不含隐藏的内容、文件名和地点。",
  ],
  chooseWhatToShare: [
    "To make a link, first choose an album, a folder or another filter, and leave the search box empty.",
    "要生成链接，请先选择相册、文件夹或其他筛选条件，并清空搜索框。",
  ],
  ticksAreNotShared: [
    "To share the ticked items, add them to an album with “Album or date…”, and share that album.",
    "要分享勾选的内容，请先把它们加入相册，再分享该相册。",
  ],
  onlyHere: [
    "A link to this address works only on this computer. For other people, start the server with --host.",
    "此地址的链接只能在本机使用。要分享给他人，请用 --host 启动服务器。",
  ],
  linkName: ["Name", "名称"],
  lifetime: ["It lasts", "有效期"],
  days: [(n) => plural(n, "day"), (n) => `${n} 天`],
  untilWithdrawn: ["Until it is withdrawn", "直到撤销"],
  makeLink: ["Make a link", "生成链接"],
  link: ["Link", "链接"],
  endsOn: [(day) => `Ends on ${day}`, (day) => `${day} 到期`],
  copyLink: ["Copy the link", "复制链接"],
  withdraw: ["Withdraw", "撤销链接"],
  sharedWithYou: ["Shared with you", "与你分享"],
  linkEnded: ["This link has expired or has been withdrawn, or a part of it is missing.", "此链接已过期、已被撤销或不完整。"],
  numbered: [(n) => `Item ${n}`, (n) => `第 ${n} 项`],

  sources: ["Sources", "来源"],
  lookAgain: ["Look again", "重新查看"],
  stop: ["Stop", "停止"],
  atWork: ["being indexed", "正在索引"],
  unfinished: ["not finished", "尚未完成"],
  someUnfinished: ["Indexing has not finished, so some files may be missing.", "索引尚未完成，可能缺少部分文件。"],
  goOn: ["See the sources", "查看来源"],
  confirmRemoval: [
    (path) => `Take ${path} out of the collection? Your files stay where they are.`,
    (path) => `要把 ${path} 移出图库吗？文件会留在原处。`,
  ],
  forAllFolders: ["These apply to all folders. Those that are on can be turned off with hxman index --without.", "这些选项对所有文件夹生效。已开启的可用 hxman index --without 关闭。"],

  duplicates: ["Duplicates", "重复照片"],
  findingDuplicates: ["Comparing the photos. A large library takes minutes.", "正在比较照片，大型图库需要几分钟。"],
  groupsLeft: [(n) => (n ? `${plural(n, "group")} of duplicates` : "No duplicates are left."), (n) => (n ? `${n} 组重复照片` : "没有重复照片了。")],
  keep: ["Keep", "保留"],
  keepBest: ["Keep (the best)", "保留（最佳）"],
  hideOthers: ["Hide the others", "隐藏其余"],
  keepAll: ["Keep them all", "全部保留"],
  hideAllSpares: ["Hide all but the chosen one in every group", "每组只保留选中的一张，隐藏其余"],
  signOut: ["Sign out", "退出登录"],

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
  signedOut: ["You are no longer signed in. Reload the page to sign in.", "登录已失效，请刷新页面重新登录。"],
  notNow: ["The server cannot give this file just now.", "服务器暂时无法提供此文件。"],
  makingPlayable: [(share) => `Making it playable: ${share}%`, (share) => `正在转换以便播放：${share}%`],
  transcript: ["Transcript", "文字记录"],
  zoom: ["Zoom", "缩放"],
  rating: ["Rating", "评分"],
  rejected: ["Rejected", "已弃用"],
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
