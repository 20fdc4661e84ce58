import weka.classifiers.bayes.net.BIFReader;

/** Prints each cell as Weka reads it: the number, and then each variable and its state. */
public class Cells {
  public static void main(String[] arguments) throws Exception {
    BIFReader net = new BIFReader().processFile(arguments[0]);
    for (int node = 0; node < net.getNrOfNodes(); node++) {
      for (int row = 0; row < net.getParentCardinality(node); row++) {
        String parents = "";
        // In Weka's own numbering of rows, its last parent changes fastest.
        for (int index = net.getNrOfParents(node) - 1, rest = row; index >= 0; index--) {
          int parent = net.getParent(node, index), states = net.getCardinality(parent);
          parents += "\t" + net.getNodeName(parent) + "\t" + net.getNodeValue(parent, rest % states);
          rest /= states;
        }
        for (int state = 0; state < net.getCardinality(node); state++) {
          String own = net.getNodeName(node) + "\t" + net.getNodeValue(node, state);
          System.out.println(net.getProbability(node, row, state) + "\t" + own + parents);
        }
      }
    }
  }
}
