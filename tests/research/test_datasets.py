"""Data set readers: on real samples where there are any, else on trees built to the layout."""

import json
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from PIL import Image
from tiny import write_picture

from hxman import Collection, HxmanError
from hxman.core.items import Rules
from hxman.research.datasets import mirflickr, nuswide, read_dataset, read_pairs
from hxman.research.datasets.parts import locate_images
from hxman.research.datasets.variables import Variables
from hxman.sources.listing import list_source


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    return root


def listed(pairs):
    return [(row.image, row.text, row.labels) for row in pairs.rows]


def copy_sample(data, name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for file in (data / "formats").glob(name):
        shutil.copyfile(file, folder / file.name)
    return folder


def save_v73(path, **arrays):
    """As MATLAB does: HDF5 behind a 512-byte header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.fixture
def mirflickr_tree(tmp_path):
    files = {f"annotations/{concept}.txt": "" for concept in mirflickr._CONCEPTS}
    files |= {"annotations/sky.txt": "10\r\n2\r\n3\r\n", "annotations/dog.txt": "2\n"}
    files |= {
        "annotations/dog_r1.txt": "10\n",
        "mirflickr/doc/common_tags.txt": "blue 50\nété\t21\n",
    }
    tags = {1: "blue", 2: "rare\r\nblue\r\nété\r\n", 3: "rare", 10: "blue"}
    for number, text in tags.items():
        files[f"mirflickr/meta/tags/tags{number}.txt"] = text
        write_picture(tmp_path / "d" / "mirflickr" / f"im{number}.jpg", number)
    return write(tmp_path / "d", files)


def test_mirflickr_keeps_images_with_a_common_tag_and_a_label(mirflickr_tree):
    expected = [("im2.jpg", "blue été", ("dog", "sky")), ("im10.jpg", "blue", ("sky",))]
    assert listed(read_pairs(mirflickr_tree)) == expected
    (mirflickr_tree / "annotations/water.txt").unlink()
    with pytest.raises(HxmanError, match=r"water\.txt is missing .* layout should be"):
        read_pairs(mirflickr_tree)


def test_index_takes_a_data_set_but_not_a_folder_that_merely_holds_one(
    tmp_path, mirflickr_tree, backbone
):
    for source, counts in (mirflickr_tree / "mirflickr", (2, 2)), (mirflickr_tree, (4, 0)):
        collection = Collection(tmp_path / f"{source.name}.hx")
        collection.add(source, backbone=backbone)
        assert (collection.info()["images"], collection.info()["texts"]) == counts


def test_nuswide_aligns_by_line_and_puts_untagged_images_last(tmp_path, data):
    assert {*nuswide._CONCEPTS} == {
        *(data / "formats/nuswide/labels_annotation.txt").read_text().replace(",", " ").split()
    }
    root = copy_sample(data, "nuswide/TagList1k.txt", tmp_path / "d/NUS_WID_Tags").parent
    files = {f"Groundtruth/AllLabels/Labels_{c}.txt": "0\n0\n0\n" for c in nuswide._CONCEPTS}
    files["Groundtruth/AllLabels/Labels_lake.txt"] = "1\r\n1\r\n0\r\n"
    files["ImageList/Imagelist.txt"] = "".join(
        f"C:\\ImageData\\Flickr\\lake\\{n}.jpg\n" for n in "123"
    )
    files["NUS_WID_Tags/All_Tags.txt"] = "7\n7   nature zzrare sky \n \n9 blue\n\n"
    write(root, files | {"Flickr/lake/1.jpg": ""})
    assert listed(read_pairs(root)) == [
        ("Flickr/lake/2.jpg", "nature sky", ("lake",)),
        ("Flickr/lake/1.jpg", "", ("lake",)),
    ]
    write(root, {"NUS_WID_Tags/All_Tags.txt": "7 nature\n"})
    with pytest.raises(HxmanError, match=r"Imagelist\.txt has 3, .*All_Tags\.txt has 1"):
        read_pairs(root)
    with pytest.raises(HxmanError, match=r"All_Tags\.txt is empty"):
        read_pairs(write(root, {"NUS_WID_Tags/All_Tags.txt": "\n"}))


def test_iapr_descriptions_with_region_labels(tmp_path, data):
    root = tmp_path / "d/iaprtc12"
    for folder in "00", "01", "02", "40":
        sample = f"iaprtc12/annotations_complete_eng/{folder}/*"
        copy_sample(data, sample, root / "annotations_complete_eng" / folder)
    write(
        root,
        {
            "images/00/25.jpg": "",
            "../benchmark/saiapr_tc-12/00/labels.txt": "25 1 29\n25 2 7\n25\n",
        },
    )
    rows = listed(read_pairs(root))
    assert [image for image, *_ in rows] == [
        f"images/{n}.jpg" for n in ("00/25", "01/1000", "02/2808", "40/40000")
    ]
    assert (rows[0][1][:17], rows[0][2], rows[1][2]) == ("a yellow building", ("29", "7"), ())


def test_coco(tmp_path, data):
    captions = (
        copy_sample(data, "coco/*", tmp_path / "d/annotations") / "captions_val2017.mini.json"
    )
    with pytest.raises(HxmanError, match=r"such as val2017/\d{12}\.jpg, are missing"):
        read_pairs(captions)
    name = json.loads(captions.read_text())["images"][0]["file_name"]
    by_folder = read_pairs(write(tmp_path / "d", {f"val2017/{name}": ""}))
    assert (len(by_folder.rows), len(by_folder.image_paths())) == (395, 79)
    assert "person" in {label for row in by_folder.rows for label in row.labels}
    assert by_folder.image_paths()[f"val2017/{name}"].exists()
    assert [row.text for row in read_pairs(captions).rows] == [row.text for row in by_folder.rows]


@pytest.mark.parametrize(
    ("sample", "name"),
    [
        ("Flickr8k.token.head.txt", "Flickr8k.token.txt"),
        ("kaggle_captions.head.txt", "captions.txt"),
    ],
)
def test_flickr8k(tmp_path, data, sample, name):
    root = write(tmp_path / "d", {"Images/1000268201_693b08cb0e.jpg": ""})
    shutil.copyfile(data / "formats/flickr8k" / sample, root / name)
    second = ("Images/1000268201_693b08cb0e.jpg", "A girl going into a wooden building .", ())
    assert listed(read_pairs(root))[1] == listed(read_pairs(root / name))[1] == second


def test_flickr_captions_with_a_hash_sign_or_a_lost_bar(tmp_path, data):
    root = copy_sample(
        data, "flickr8k/*odd*", write(tmp_path / "d", {"241347803_afb04b12c4.jpg": ""})
    )
    assert read_pairs(root).rows[5].text.endswith("Sooners # 28 .")
    results = "image_name| comment_number| comment\n1.jpg| 0| A, b\n1.jpg| 4   A dog\n"
    root = write(tmp_path / "e", {"results.csv": results, "1.jpg": ""})
    assert [row.text for row in read_pairs(root).rows] == ["A, b", "A dog"]


def test_the_text_and_mat_packagings_of_mirflickr_agree(tmp_path, data):
    write(tmp_path / "d", {"mirflickr/im1.jpg": ""})
    text = read_pairs(copy_sample(data, "mirflickr/all_*.txt", tmp_path / "d/text"))
    mats = read_dataset(copy_sample(data, "mirflickr/*.mat", tmp_path / "d/mats"))
    assert len(text.rows) == len(mats.labels) == 20_015
    assert [path.name for path in text.image_paths().values()] == [p.name for p in mats.images]
    assert sum(len(row.labels) for row in text.rows) == mats.labels.sum() == 75_640
    assert sum(len(set(row.text.split())) for row in text.rows) == mats.texts.sum() == 92_808
    with pytest.raises(HxmanError, match="only hxman bench"):
        read_pairs(tmp_path / "d/mats")


def test_both_packagings_of_wiki_agree(data):
    official, community = read_dataset(data / "wiki"), read_dataset(data / "wiki/wikiData.mat")
    assert [len(rows) for rows in official.split] == [693, 2173, 2173]
    np.testing.assert_array_equal(official.images, community.images)
    np.testing.assert_array_equal(
        official.labels @ official.labels.T, community.labels @ community.labels.T
    )


def test_a_real_v73_file_loads(data):
    loaded = Variables.read(data / "formats/mat/testhdf5_7.4_GLNX86.mat").values
    np.testing.assert_allclose(loaded["testdouble"], np.arange(9) * np.pi / 4)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("save", [lambda path, **arrays: scipy.io.savemat(path, arrays), save_v73])
def test_features_in_either_version_and_orientation(tmp_path, save, turned):
    random = np.random.default_rng(0)
    arrays = {"XAll": random.random((6, 9)), "YAll": random.random((6, 6)), "LAll": np.eye(6, 3)}
    save(tmp_path / "d.mat", **{name: a.T if turned else a for name, a in arrays.items()})
    found = read_dataset(tmp_path / "d.mat")
    for got, expected in zip(
        (found.images, found.texts, found.labels), arrays.values(), strict=True
    ):
        np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize("axes", [(1, 2, 3, 0), (0, 3, 2, 1), (0, 1, 2, 3)])
def test_pixels_and_a_sparse_bag_of_words(tmp_path, axes):
    pixels = np.random.default_rng(0).integers(256, size=(5, 8, 6, 3), dtype=np.uint8)
    save_v73(tmp_path / "iall.mat", IAll=pixels.transpose(axes))
    scipy.io.savemat(
        tmp_path / "rest.mat", {"YAll": scipy.sparse.eye(5, 7).tocsc(), "LAll": np.eye(5, 2)}
    )
    found = read_dataset(tmp_path)
    np.testing.assert_array_equal([Image.open(path) for path in found.images], pixels)
    np.testing.assert_array_equal(found.texts, np.eye(5, 7))


def test_padded_names_from_another_machine(tmp_path):
    root = write(tmp_path / "d", {"images/im1.jpg": ""})
    scipy.io.savemat(root / "index.mat", {"index": [f"/home/data/im{n}.jpg" for n in (1, 10, 100)]})
    scipy.io.savemat(root / "caption.mat", {"caption": [["a dog"], ["sky"], ["sea"]]})
    scipy.io.savemat(root / "label.mat", {"category": [[1, 0], [0, 1], [1, 1]]})
    assert listed(read_pairs(root))[:2] == [
        ("images/im1.jpg", "a dog", ("0",)),
        ("images/im10.jpg", "sky", ("1",)),
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"XAll": np.eye(5), "LAll": np.eye(5)},
            r"has no texts; it holds XAll \(5 x 5\), LAll .* --column text=NAME",
        ),
        ({"XAll": np.eye(5), "YAll": np.eye(4), "LAll": np.eye(5)}, r"YAll is \(4, 4\)"),
        ({"XAll": np.eye(5) * np.nan, "YAll": np.eye(5), "LAll": np.eye(5)}, "finite numbers"),
    ],
)
def test_a_bad_mat_file_is_explained(tmp_path, arrays, message):
    scipy.io.savemat(tmp_path / "d.mat", arrays)
    with pytest.raises(HxmanError, match=message):
        read_dataset(tmp_path / "d.mat")


X, Y, L = np.arange(30.0).reshape(6, 5), -np.arange(24.0).reshape(6, 4), np.eye(3)[[0, 1, 2] * 2]
ROLES = {"image": "a", "text": "b", "labels": "c"}


def saved(path, arrays):
    scipy.io.savemat(path, arrays) if path.suffix == ".mat" else np.savez(path, **arrays)
    return path


def sides_of(found):
    for got, expected in (found.images, X), (found.texts, Y), (found.labels, L):
        np.testing.assert_array_equal(got, expected)
    return found.split and [side.tolist() for side in found.split]


def test_a_struct_of_two_views_with_its_split_counted_from_one(tmp_path):
    split = {"ind_train": [1, 2, 3, 5.0], "ind_test": [4, 6]}
    file = saved(tmp_path / "d.mat", {"data": {"X1": X.T, "X2": Y.T, "Y": L.T, "split": split}})
    assert sides_of(read_dataset(file)) == [[3, 5], [0, 1, 2, 4], [0, 1, 2, 4]]
    np.testing.assert_array_equal(read_dataset(file, {"image": "X2", "text": "X1"}).images, Y)


def test_a_struct_in_a_v73_file(tmp_path):
    save_v73(tmp_path / "d.mat", **{"s/XAll": X, "s/YAll": Y, "s/LAll": L})
    assert sides_of(read_dataset(tmp_path / "d.mat")) is None


def test_an_array_of_structs_with_an_item_in_each(tmp_path):
    items = np.array([*zip(X, Y, L, strict=True)], [(name, object) for name in "abc"])
    assert sides_of(read_dataset(saved(tmp_path / "d.mat", {"items": items}), ROLES)) is None


def test_structs_with_the_same_fields_are_never_guessed_between(tmp_path):
    parts = {"test": slice(2), "train": slice(2, 6)}
    arrays = {n: {"XAll": X[s], "YAll": Y[s], "LAll": L[s]} for n, s in parts.items()}
    with pytest.raises(HxmanError, match=r"holds test\.XAll \(2 x 5\), .* train\.LAll \(4 x 3\)"):
        read_dataset(file := saved(tmp_path / "d.mat", arrays))
    columns = {role: f"test.{n}All,train.{n}All" for role, n in zip(ROLES, "XYL", strict=True)}
    assert sides_of(read_dataset(file, columns)) == [[0, 1], [2, 3, 4, 5], [2, 3, 4, 5]]


def test_features_in_an_npz_file(tmp_path):
    usual = {"images": X, "texts": Y, "labels": L.argmax(axis=1), "notes": {"unread": None}}
    assert sides_of(read_dataset(saved(tmp_path / "a.npz", usual))) is None
    split = {"queries": [0], "database": [1, 2, 3], "training": [3, 4]}
    file = saved(tmp_path / "b.npz", {"a": X, "b": Y, "c": L} | split)
    assert sides_of(read_dataset(file, ROLES)) == list(split.values())


@pytest.mark.parametrize(
    ("name", "more", "columns", "message"),
    [
        ("d.npz", {"texts": np.array([{}] * 6)}, {}, "texts in .* Python objects"),
        ("d.npz", {"queries": [6], "training": [1]}, {}, "queries in .* from 0 to 5"),
        ("d.npz", {"image_of": [0, 1]}, {}, "for each of its 6 pairs"),
        ("d.npz", {"format": 3}, {}, "format 3; upgrade"),
        ("d.mat", {"ind_test": [0], "ind_train": [1]}, {}, "ind_test in .* from 1 to 6"),
        ("d.mat", {}, {"image": "absent"}, "has no images; it holds images .* and no absent"),
        ("d.mat", {}, {"image": "texts"}, "two roles"),
        ("d.mat", {}, {"image": "a,b", "text": "a"}, "QUERIES,TRAINING"),
        ("d.mat", {}, {"price": "a"}, "image, text or labels"),
    ],
)
def test_bad_variables_are_explained(tmp_path, name, more, columns, message):
    file = saved(tmp_path / name, {"images": X, "texts": Y, "labels": L} | more)
    with pytest.raises(HxmanError, match=message):
        read_dataset(file, columns)


def test_images_are_found_as_written_and_never_merged(tmp_path):
    write(tmp_path, {"holiday/1.jpg": "", "far/away/cats/1.jpg": ""})
    names = [f"{tmp_path}/far/away/{kind}/1.jpg" for kind in ("cats", "dogs")]
    assert list(map(str, locate_images(tmp_path / "d", names, tmp_path))) == names
    with pytest.raises(HxmanError, match="are missing"):
        locate_images(tmp_path / "d", ["cats/1.jpg", "dogs/1.jpg"], tmp_path)


def test_a_stray_file_does_not_make_photos_a_data_set(tmp_path):
    files = {"captions.txt": "image,caption\n1.jpg,a\n", "all_imgs.txt": "", "x.mat": ""}
    listing = list_source(write(tmp_path, files | {"1.jpg": "", "2.jpg": ""}), Rules())
    assert [entry.path for entry in listing.entries] == ["1.jpg", "2.jpg"]


def test_a_wrong_folder_or_file_is_explained(tmp_path):
    with pytest.raises(HxmanError, match="is no data set that hxman knows"):
        read_dataset(tmp_path)
    with pytest.raises(HxmanError, match="not a MATLAB"):
        read_dataset(write(tmp_path, {"d.mat": "junk"}))
    with pytest.raises(HxmanError, match=r"not an \.npz file"):
        read_dataset(write(tmp_path, {"d.npz": "junk"}) / "d.npz")
