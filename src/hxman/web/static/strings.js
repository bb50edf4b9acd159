const plural = (n, word) => `${n.toLocaleString("en")} ${word}${n === 1 ? "" : "s"}`;
const zh = (n, kind) => `${n.toLocaleString("zh")} ${kind === "text" ? "条文本" : "张图片"}`;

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
  since: ["Taken since", "拍摄日期起"],
  until: ["Taken until", "拍摄日期止"],
  label: ["Label", "标签"],
  field: ["Field", "字段"],
  where: ["Test of a field", "字段条件"],
  groupBy: ["One for each", "按字段分组"],
  leastScore: ["Minimum score", "最低得分"],
  mode: ["Ranking", "排序方式"],
  best: ["Best", "最佳"],
  scene: ["Without names and words", "不匹配名称和文字"],
  hamming: ["Codes alone", "仅按哈希码"],
  clear: ["Clear", "清除"],
  apply: ["Apply", "应用"],

  images: ["Images", "图片"],
  texts: ["Texts", "文本"],
  compare: ["Side by side", "并排对比"],
  newest: ["Recently added", "最近添加"],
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
  weaker: ["Weaker matches", "相关性较弱的结果"],
  noMatch: ["Only weak matches. These are the nearest.", "只有较弱的匹配，以下是最接近的结果。"],
  unjudged: ["ranked, but weak matches are not marked", "仅排序，不标出弱匹配"],
  nothingPasses: ["Nothing passes these filters.", "没有符合筛选条件的内容。"],
  noimages: ["No images yet. Add some with hxman index.", "还没有图片，请用 hxman index 添加。"],
  notexts: ["No texts yet. Add some with hxman index.", "还没有文本，请用 hxman index 添加。"],
  more: ["Show more", "显示更多"],
  retry: ["Try again", "重试"],
  failed: ["That did not work.", "操作未成功。"],
  unreachable: ["The server does not answer. Is it still running?", "服务器没有响应，它还在运行吗？"],
  tooLarge: [(mb) => `The picture is over ${mb} MB.`, (mb) => `图片超过 ${mb} MB。`],
  unavailable: ["The file cannot be read now", "暂时无法读取此文件"],
  skipped: [(n) => `${plural(n, "file")} not indexed`, (n) => `${n} 个文件未能索引`],
  skippedTitle: ["Files that could not be indexed", "未能索引的文件"],
  andMore: [(n) => `And ${n} more: see hxman info --json.`, (n) => `另有 ${n} 个，见 hxman info --json。`],

  details: ["Details", "详情"],
  close: ["Close", "关闭"],
  previous: ["Previous", "上一个"],
  next: ["Next", "下一个"],
  moreLikeThis: ["More like this", "查找相似内容"],
  findTexts: ["Find texts", "查找文本"],
  findImages: ["Find images", "查找图片"],
  path: ["Path", "路径"],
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

const REASONS = {
  "an empty file": "空文件",
  "no such file": "文件不存在",
  "a broken link": "链接已失效",
  "permission denied": "没有权限",
  "not an image in a known format": "不是可识别的图片格式",
  "camera RAW needs pip install rawpy": "相机 RAW 文件需要 pip install rawpy",
};

const preferred = navigator.language.startsWith("zh") ? "zh" : "en";
let language = localStorage.getItem("language") ?? preferred;

export function t(key, ...values) {
  const string = STRINGS[key][language === "zh" ? 1 : 0];
  return typeof string === "function" ? string(...values) : string;
}

/** Why a file was skipped, which the server says in English. */
export const reasonText = (reason) =>
  language === "zh" ? REASONS[reason] ?? reason.replace("damaged: ", "已损坏：") : reason;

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
