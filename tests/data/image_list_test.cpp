#include "data/formats/image_list.h"

#include "samples.h"

namespace anygpu::data {
namespace {

class ImageList : public FolderTest {
 protected:
  std::vector<ListedImage> read(const std::string& text) const {
    write("my photo.png", "");
    return read_image_list(write("list", text), (folder() / "").string());
  }
};

TEST_F(ImageList, AWholeNumberMayBeSpelledInSeveralWays) {
  for (const std::string label : {"2", "02", "+2", "2.", "2.0", "2.000000000000000000e+00"}) {
    const ListedImage image = read("my photo.png \t" + label + " \n").at(0);
    EXPECT_EQ(image.name, "my photo.png");
    EXPECT_EQ(image.label, 2) << label;
  }
  EXPECT_EQ(read("a.png -1").at(0).label, -1);
}

TEST_F(ImageList, AnyOtherLabelIsAnErrorWithItsLine) {
  for (const std::string label :
       {"2.7", "2abc", "2,7", "2,", "1e3", "1.0e+01", "0x1", "cat", "+-2", ".0", "4294967298"}) {
    const std::string problem = "list:3: the label \"" + label + "\" is not a whole number";
    EXPECT_TRUE(fails_with(problem, [&] { read("a.png 1\r\n\r\nb.png " + label); }));
    EXPECT_TRUE(fails_with(problem, [&] { read("\n\nb.png " + label + "\n"); }));
  }
}

TEST_F(ImageList, EveryLineHasALabelOrNoneHas) {
  EXPECT_TRUE(fails_with("list:2: \"b.png\" has no label", [&] { read("a.png 1\nb.png\n"); }));
  EXPECT_TRUE(
      fails_with("list:1: \"my photo.png\" has no label", [&] { read("my photo.png\nb.png 0"); }));
  const std::vector<ListedImage> images = read("my photo.png\n7.png\n");
  EXPECT_EQ(images.at(0).name, "my photo.png");
  EXPECT_EQ(images.at(1).label, 0);
}

}  // namespace
}  // namespace anygpu::data
