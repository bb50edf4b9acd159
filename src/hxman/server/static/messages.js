// The server speaks English. Here is all that it may say to the page, in Chinese.
import { isChinese, t } from "./strings.js";

const WORDS = {
  image: "图片", video: "视频", recording: "录音", text: "文本", item: "内容", writing: "文字", speech: "语音",
  "an empty file": "空文件",
  "no such file": "文件不存在",
  "a broken link": "链接已失效",
  "permission denied": "没有权限",
  "not enough free memory": "内存不足",
  "not an image in a known format": "不是可识别的图片格式",
  "not a video or a recording, or cut off": "不是视频或录音，或文件不完整",
  "a playlist, and those are not followed": "这是播放列表，不会跟随其中的文件",
  "it has sound and no picture": "只有声音，没有画面",
  "it has no picture to search with here": "没有可用于搜索的画面",
  "a web address, and hxman downloads no images": "这是网址，hxman 不下载图片",
  "its pictures are in an unknown form": "画面格式未知",
  "it is still waiting to be indexed": "仍在等待索引",
  "its copy is lost": "副本已丢失",
  "Videos and recordings": "视频和录音",
  "the uploaded image": "上传的图片",
  "the words in quotes": "引号中的词",
  "a date in that time": "该时段内的日期",
  "all that the filters ask": "全部筛选条件",
  Images: "图片", Videos: "视频", Recordings: "录音", Texts: "文本", Writing: "识别文字", Speech: "识别语音",
  "Names and metadata": "名称和元数据",
};

const PATTERNS = [
  [/^the folder (.*)/s, "文件夹 $1"],
  [/^the (?:label|keyword) (.*)/s, "标签或关键词 $1"],
  [/^the place (.*)/s, "地点 $1"],
  [/^the field (.*)/s, "字段 $1"],
  [/^damaged: /, "文件已损坏"],
  [/needs (pip install .*)/, "需要先运行 $1"],
  [/^more than (\d+) megapixels/, "超过 $1 百万像素"],
  [/^larger than (\d+) MB/, "超过 $1 MB"],
  [/^No (\w+) has the field (.*), so all/s, "没有内容带有字段 $2，因此全部归为一组。"],
  [/^No (\w+) has (.*)\.$/s, "没有{1}符合：{2}。"],
  [/^There is no field called (.*) at all/s, "没有名为 $1 的字段。"],
  [/^The collection has no (\w+)s;/, "图库中没有{1}。"],
  [/^([\d,]+) \w+ are still waiting/, "还有 $1 项等待索引，目前只能按文字找到。"],
  [/^Files that have yet .* for (\w+): ([\d,]+)/, "还有 $2 个文件等待识别{1}。"],
  [/^Left out for having no date: (\d+)/, "有 $1 项因没有日期而被排除。"],
  [/^Only the first (\d+) tokens/, "查询过长，只读取了前 $1 个词元。"],
  [/^Only the (\d+) nearest/, "只查看了最接近的 $1 项。"],
  [/^The model knows none/, "模型不认识这些词，结果没有意义。"],
  [/^Values of (.*) with a unit/s, "$1 中带单位的值（如 12 kg）不按数字比较。"],
  [/^This is an unfinished copy of (.*), so/s, "这是 $1 的未完成副本，可能缺少内容。"],
  [/^(.*) is no date;/s, "$1 不是日期，请写成 2024、2024-06 或 2024-06-30。"],
  [/^The dates run backwards/, "起止日期颠倒了，请对调。"],
  [/^(.*) compares nothing/s, "$1 不是条件，请写成 price<30 或 colour=grey|red。"],
  [/^(.*) needs one value after/s, "$1 的比较符号后需要一个值。"],
  [/^(.*) has no = in it/s, "$1 缺少等号，请写成 名称=值。"],
  [/^The column (.*) has (numbers|dates) such as/s, "$1 列的数字或日期写法有歧义，请统一格式。"],
  [/^The query is empty/, "请输入文字或选择图片。"],
  [/^Cannot read (.*) \(it has changed since it was indexed\)/s, "$1 在索引后已被更改，请重新索引。"],
  [/^Cannot read (.*) \((.*)\);/s, "无法读取{1}（{2}）。"],
  [/^The image is over (\d+) megapixels/, "图片超过 $1 百万像素，请使用较小的副本。"],
  [/^The server no longer has that picture/, "服务器已不再保留那张图片，请重新选择。"],
  [/^There is no item (\d+)/, "没有编号为 $1 的内容，可能已被移除。"],
  [/^There is no (?:file or )?folder (.*); check/s, "没有文件夹 $1，请检查路径。"],
  [/^(.*) holds no photos/s, "$1 中没有可读取的照片，请换一个文件夹。"],
  [/^(.*) holds videos or/s, "$1 中只有视频或录音，请勾选相应的选项。"],
  [/^(.*) is the collection itself/s, "$1 是图库本身，请指定照片文件夹。"],
  [/^The collections here are: (.*)\./s, "这里的图库有：$1。"],
  [/^Only a local user/, "只有本机用户或有写入权限的用户才能添加文件夹。"],
  [/^This server gives no originals/, "此服务器不提供原文件，启动时加上 --originals 即可。"],
  [/^The server is busy/, "服务器繁忙，请稍后重试。"],
  [/^Cannot download (\S+);/, "无法下载 $1，请检查网络，或将 HF_ENDPOINT 设为镜像。"],
  [/^No OpenSearch node answers at (\S+);/, "$1 上的 OpenSearch 没有响应。"],
  [/^Nothing is indexed in (.*);/s, "$1 中还没有任何内容。"],
  [/run (hxman check(?: --collection ('[^']*'|"[^"]*"|\S+))?)/, "图库已损坏，请运行 $1"],
];

/** `$1` is kept as it is, and `{1}` is translated in its turn. */
function translated(english) {
  if (Object.hasOwn(WORDS, english)) return WORDS[english];
  for (const [pattern, chinese] of PATTERNS) {
    const found = english.match(pattern);
    if (found) return chinese.replace(/\$(\d)|\{(\d)\}/g, (_, kept, own) => found[kept] ?? translated(found[own]) ?? found[own]);
  }
}

export const messageText = (english) => (isChinese() ? translated(english) ?? english : english);

/** One that is not known here is still named by its kind. */
export function refusalText(english, status) {
  const kind = t(status >= 500 ? "serverFault" : "refused", status);
  if (typeof english !== "string") return kind;
  return isChinese() ? translated(english) ?? `${kind}（${english}）` : english;
}
